"""Work on finished placements, from budwood or any program that writes jplace."""
