//! What `ack proxy` and `ack serve` do with their folders and stores.

use std::fs;

use crate::company::Company;
use crate::serve::START;
use crate::user::User;

#[test]
fn a_proxy_that_shares_its_folder_returns_a_balance_while_it_runs() {
    let mut company = Company::new("");
    let meter = "meter = { top_up = '1.00 USD', units = [{ name = 'call', price = '0.01 USD', at_most = 1 }] }";
    company.edit("shop/proxy.toml", "price = '0.05 USD'", meter);
    company.start();
    company.open_shop();
    let ann = company.hire("ann");
    company.buy("ann").ok();
    let refund = format!("sales refund --balance-of {ann} --agent shop/agent --service PAY");
    company.ack(&refund).fails(3, "share_folder");

    company.kill_shop();
    company.edit("shop/proxy.toml", "trust =", "share_folder = true\ntrust =");
    company.open_shop();
    assert!(company.ack(&refund).ok().contains("returned 0.99 USD"));
    assert_eq!(company.cents(&ann), 1999);
    // The proxy sees that the balance is gone, and asks for a new top-up.
    company.buy("ann").ok();
    assert_eq!(company.cents(&ann), 1899);
}

#[test]
fn a_command_on_a_proxys_folder_acts_as_the_proxy_unless_the_folder_says_otherwise() {
    let mut company = Company::open();
    company.hire("ann");
    company.buy("ann").ok();
    assert_eq!(company.ack("account --service PAY --agent shop/agent").ok(), "0.05 USD");

    company.kill_shop();
    company
        .ack("identity set --did did:web:other.example --agent shop/agent")
        .fails(0, "it was did:web:localhost");
    company.open_shop();
    assert!(company.user.read("shop/agent/identity.json").contains("did:web:other.example"));
    assert!(company.user.read("proxy.log").contains("did:web:other.example"));

    // Permissions do not hold for root, so a folder in the lock's place is what stops the write.
    company.kill_shop();
    company.remove("shop/agent/identity.json");
    company.remove("shop/agent/command.lock");
    fs::create_dir(company.user.path("shop/agent/command.lock")).unwrap();
    company.open_shop();
    assert!(company.user.read("proxy.log").contains("command.lock"));
    company.buy("ann").ok();
}

#[test]
fn a_command_on_a_services_folder_acts_as_the_service() {
    let user = User::new();
    user.write("ack.toml", format!("{START}[receipts]"));
    let (service, dev) = (user.serve(""), user.dev());
    let of_dev = format!("home/dev/{}", dev.address.rsplit(':').next().unwrap());
    for (folder, did) in [("agent", &service.did), (of_dev.as_str(), &dev.did)] {
        assert_eq!(user.ack(&format!("identity show --agent {folder}")).json(0)["id"], *did);
    }
}

#[test]
fn strangers_leave_no_more_records_than_the_settings_allow() {
    let mut company = Company::new("");
    for file in ["pay/ack.toml", "shop/proxy.toml"] {
        company.edit(file, "allow_loopback", "limits.stranger_records = 1\nallow_loopback");
    }
    company.start();
    company.open_shop();
    for (line, first) in [("account --service PAY", 0), ("call SHOP/bytes", 4)] {
        let codes = [(); 2].map(|()| company.ack(&format!("{line} --agent owner")).code);
        assert_eq!(codes, [first, 3], "{line}");
    }
}
