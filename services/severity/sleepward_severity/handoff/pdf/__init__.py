"""The report page as a PDF. It is set from the page's own HTML, so that the two cannot say different things."""
