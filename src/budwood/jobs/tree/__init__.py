"""The functions of `budwood tree`, and the input and output that they share."""
