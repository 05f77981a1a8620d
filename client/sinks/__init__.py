"""The outputs of `handcue forward`."""
