"""Internal: other schedulers' text. Ordinary cron imports none of this."""
