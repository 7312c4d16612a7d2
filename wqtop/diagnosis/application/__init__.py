"""Work that stops at the application and its manager: work that is not submitted, or results that are not collected."""
