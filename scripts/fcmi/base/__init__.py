"""What every layer uses: errors, files, settings as records, and their checks."""
