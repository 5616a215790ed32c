"""What every script needs: messages, files, units and tables."""
