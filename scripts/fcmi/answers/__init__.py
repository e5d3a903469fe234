"""What joins the estimates and the audit: tables by store and by subgroup, and the report."""
