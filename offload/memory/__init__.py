"""Arrays as the runtime meets them: where they live, and how they move."""
