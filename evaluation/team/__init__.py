"""What a team's ordinary reviews show: their agreement, and the report for the group."""
