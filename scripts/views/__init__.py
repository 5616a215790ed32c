"""Which tables and sentences each kind of result gets."""
