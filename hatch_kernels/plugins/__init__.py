"""The build backends' hooks. Each hands a finished wheel to the one pipeline."""
