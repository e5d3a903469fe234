"""All that exists only so that the files of earlier releases are found and read."""
