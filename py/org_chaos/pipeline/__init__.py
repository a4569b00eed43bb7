"""scan → tangle → test gate → judge → report → mark."""
