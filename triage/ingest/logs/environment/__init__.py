"""What a log shows about where tests ran: the machine, job name, variables and options."""
