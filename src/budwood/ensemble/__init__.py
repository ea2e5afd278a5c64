"""The ensemble of profile HMMs."""
