INSERT INTO policy_agents VALUES (1, 'did:web:agents.example.com:triage', 'Triage', '',
    '["delegate"]', 60, 'active', 'vc_stored', 'did:web:agents.example.com', 1800000000, 1800000000);
INSERT INTO policy_sources VALUES (1, 'policy_stored', 'package p
allow if { input.action in input.capabilities; input.trust == 60 }', 'null',
    'did:web:agents.example.com', 1800000000);
INSERT INTO policy_tokens VALUES ('141a9aab796422c4f251a61ddcdbd6fb0a454800666de36c1a103627c9d719da',
    'did:web:agents.example.com:triage', 'delegate', 'llm://responses', 'anyone', 1800000060);
INSERT INTO policy_audit VALUES (1, 1800000000, 'REGISTER', 'did:web:agents.example.com:triage', '', '',
    '{"agentDid":"did:web:agents.example.com:triage","eventType":"REGISTER","timestamp":"2027-01-15T08:00:00Z","trustScore":60}');
