"""Reading image files into radiographs, without the names and IDs in their headers, and rendering them."""
