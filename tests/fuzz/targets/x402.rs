#![no_main]
ack_fuzz::target!(x402);
