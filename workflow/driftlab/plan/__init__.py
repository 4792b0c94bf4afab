"""A study's steps, their files, and the digest of what each depends on."""
