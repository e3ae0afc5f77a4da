"""A reader for each kind of corpus file. Each yields documents, and notes what it leaves out."""
