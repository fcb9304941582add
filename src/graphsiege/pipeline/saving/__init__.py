"""The folder of a trained model, which is written and read without pickling."""
