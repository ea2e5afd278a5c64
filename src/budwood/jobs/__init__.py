"""One module for each public function: read, run methods, write."""
