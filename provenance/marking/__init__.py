"""Writing the mark, here and on servers. It needs only torch and the standard library."""
