mod aftermath;
mod custom_rail;
mod orders;
mod received;
mod refunds;
mod stored;
mod untrusted;
mod wallet;
