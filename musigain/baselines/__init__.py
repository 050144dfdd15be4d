"""What MUSIGAIN is compared with (§5.3, §7.1)."""
