"""Reading repositories, through the git command alone."""
