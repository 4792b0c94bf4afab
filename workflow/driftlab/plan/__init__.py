"""A study's steps, their files, and the record of what each was made from."""
