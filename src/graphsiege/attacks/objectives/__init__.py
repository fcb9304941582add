"""What the gradient attacks maximise: each objective gives a loss and its gradient by every flip."""
