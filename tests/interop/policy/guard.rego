package policies.guard

default allow := false

allow if {
	input.action == "delegate"
	input.resource == "llm://responses"
	"delegate" in input.capabilities
	input.trust >= 45
	input.context.role == "requester"
	affordable
}

affordable if {
	is_number(input.context.cents)
	input.context.cents <= 100
}

reason := "the cost is over the limit" if not affordable
