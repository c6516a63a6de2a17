"""Source text: decoding files and cutting them into spans."""
