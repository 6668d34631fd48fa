//! Backups of a service, a seller and a buyer, and going on from them.

use std::fs;

use ack_axum::sql;
use ack_axum::store::FileStore;
use ack_services::Database;
use ack_services::state::Stamp;
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::company::Company;
use crate::user::User;

fn place(company: &Company, file: &str) -> Value {
    let status = &company.inspect(file)["claims"]["vc"]["credentialStatus"];
    assert!(status["statusListIndex"].is_string(), "{status}");
    json!([status["statusListCredential"], status["statusListIndex"]])
}

#[test]
fn what_is_issued_after_a_restore_has_a_place_of_its_own_and_the_rest_can_be_revoked() {
    let mut company = Company::open();
    company.hire("ann");
    company.ack("backup copy CONFIG").ok();
    company.hire("bob");
    company.hire("cy");
    company
        .ack("call SHOP/bytes --agent bob --wallet PAY --budget '1 USD' --save-receipt paid.jwt")
        .ok();
    company.ack("restore copy CONFIG --replace").fails(2, "it is in use");
    let mut places =
        vec![place(&company, "bob/credential.jwt"), place(&company, "cy/credential.jwt")];
    // The same backup twice, each time on a new disk.
    for name in ["dee", "eve"] {
        company.kill();
        company.remove("pay");
        company.start_with("restore copy CONFIG --nobody-stopped --serve");
        assert!(company.user.read("serve.log").contains("revocation since then is undone"));
        company.hire(name);
        let new = place(&company, &format!("{name}/credential.jwt"));
        assert!(!places.contains(&new), "{new}");
        places.push(new);
    }
    company.buy("ann").ok();

    assert!(!company.is_revoked("bob/credential.jwt"));
    company
        .ack("credential revoke bob/credential.jwt --agent ann")
        .fails(1, "none of this service's");
    // Bob's claims under another signature.
    let [bob, ann] =
        ["bob", "ann"].map(|name| company.user.read(&format!("{name}/credential.jwt")));
    let forged = format!("{}.{}", bob.rsplit_once('.').unwrap().0, ann.rsplit_once('.').unwrap().1);
    company.user.write("forged.jwt", forged);
    company.ack("credential revoke forged.jwt --agent owner").fails(1, "none of this service's");
    company.ack("credential revoke bob/credential.jwt --agent owner").ok();
    for file in ["cy/credential.jwt", "paid.jwt"] {
        company.ack(&format!("credential revoke {file} CONFIG")).ok();
    }
    for (file, is_revoked) in
        [("bob", true), ("cy", true), ("ann", false), ("dee", false), ("eve", false)]
    {
        assert_eq!(company.is_revoked(&format!("{file}/credential.jwt")), is_revoked, "{file}");
    }
    assert!(company.is_revoked("paid.jwt"));
}

#[test]
fn the_right_backup_brings_back_its_payments_after_the_wrong_one() {
    let mut company = Company::open();
    let ann = company.hire("ann");
    company.ack("backup wrong CONFIG").ok();
    for file in ["one.jwt", "two.jwt"] {
        let buy = "call SHOP/bytes --agent ann --wallet PAY --budget '1 USD' --save-receipt";
        company.ack(&format!("{buy} {file}")).ok();
    }
    company.ack("backup right CONFIG").ok();
    company.stop();
    company.start_with("restore wrong CONFIG --replace --nobody-stopped --serve");
    company.ack("credential revoke two.jwt CONFIG").ok();
    company.stop();
    company.start_with("restore right CONFIG --replace --serve");
    let listed =
        company.ack("payments list --all --service PAY --key pay/operator.key --json").json(0);
    assert_eq!(listed["payments"].as_array().map(Vec::len), Some(2), "{listed}");
    assert_eq!(company.cents(&ann), 1990);
    assert_eq!(["one.jwt", "two.jwt"].map(|file| company.is_revoked(file)), [false, true]);
}

#[test]
fn a_restore_keeps_what_is_newer_and_learns_from_the_database_that_it_replaces() {
    let mut company = Company::open();
    let (ann, bob) = (company.hire("ann"), company.hire("bob"));
    company.ack("backup copy CONFIG").ok();
    company.buy("ann").ok();
    company.ack(&format!("ledger withdraw {ann} '5 USD' --reference out-1 CONFIG")).ok();
    company.ack("credential revoke bob/credential.jwt --agent owner").ok();
    company.ack("identity rotate stage --agent pay/agent").ok();
    company.stop();
    company.ack("restore copy CONFIG").fails(2, "nothing is missing");

    let keys = company.user.read("pay/agent/keys.json");
    let said = company.ack("restore copy CONFIG --replace --json").json(0);
    assert_eq!(said["restored"], json!(["ack.db"]));
    assert_eq!(
        (&said["since"]["stops"], &said["since"]["lostPayments"]),
        (&json!("kept"), &json!(1))
    );
    assert_eq!(said["since"]["lostMovements"].as_array().unwrap().len(), 1, "{said}");
    assert!(said["since"]["lostMovements"][0]["name"].as_str().unwrap().contains("out-1"));
    assert_eq!(company.user.read("pay/agent/keys.json"), keys);
    company.start();
    assert_eq!(company.cents(&ann), 2000);
    company.buy("ann").ok();
    assert_eq!((company.buy("bob").code, company.cents(&bob)), (4, 2000));

    // Only the keys are lost, so no money goes back.
    company.stop();
    let former = format!("pay/{}", said["setAside"][0].as_str().unwrap());
    company
        .ack(&format!("restore copy CONFIG --replace --former {former}"))
        .fails(2, "has run since");
    company.remove("pay/agent");
    company.ack("restore copy CONFIG").ok();
    assert_eq!(company.cents(&ann), 1995);

    company
        .user
        .write("pay/ack.db", "not a database, and long enough to have a header. ".repeat(99));
    for log in ["pay/ack.db-wal", "pay/ack.db-shm"] {
        fs::remove_file(company.user.path(log)).ok();
    }
    let refused = company.ack("serve CONFIG");
    refused.fails(3, "not a database");
    refused.fails(3, "`ack restore BACKUP --replace --config pay/ack.toml`");
    company.ack("restore copy CONFIG").fails(2, "give --replace");
    assert_eq!(
        company.ack("restore copy CONFIG --replace --json").json(0)["since"]["stops"],
        "all"
    );
    company.start();
    assert!(company.is_revoked("ann/credential.jwt") && company.is_revoked("bob/credential.jwt"));
}

#[test]
fn a_restore_cuts_off_allowances_until_their_owner_says_otherwise() {
    let mut company = Company::new("");
    company.edit(
        "pay/ack.toml",
        "[payments.limits]",
        "allowances.any_did_key = true\n[payments.limits]",
    );
    company.start();
    company.open_shop();
    let owner = company.ack("identity show --agent owner --json").json(0)["id"].clone();
    company
        .ack(&format!("ledger deposit {} '1 USD' --reference 1 CONFIG", owner.as_str().unwrap()))
        .ok();
    let ann = company.ack("identity new --agent ann").ok();
    let grant =
        company.ack(&format!("grant issue {ann} --wallet PAY --max-total '1 USD' --agent owner"));
    company.user.write("pay.grant", grant.ok());
    let buy = "call SHOP/bytes --agent ann --grant pay.grant --wallet PAY --budget '1 USD'";
    company.ack(buy).ok();
    company.ack("backup copy CONFIG").ok();
    company.ack(&format!("grant revoke {ann} --wallet PAY --agent owner")).ok();

    for (flag, stops) in [("--replace", "kept"), ("", "all")] {
        company.stop();
        if stops == "all" {
            company.remove("pay/ack.db");
        }
        let said = company.ack(&format!("restore copy CONFIG {flag} --json")).json(0);
        assert_eq!(said["since"]["stops"], stops);
        company.start();
        company.ack(buy).fails(4, "cut off");
    }
    company.ack(&format!("grant restore {ann} --wallet PAY --agent owner")).ok();
    company.ack(buy).ok();
}

#[test]
fn a_seller_and_a_buyer_come_back_with_their_books_and_purchases() {
    let mut company = Company::open();
    company.hire("ann");
    company
        .ack("call SHOP/bytes --agent ann --wallet PAY --budget '1 USD' --save-receipt paid.jwt")
        .ok();
    company.ack("backup copy --agent pay/agent").fails(2, "give --config");
    let said = company.ack("backup shop-copy --config shop/proxy.toml --json").json(0);
    let files =
        "agent/identity.json agent/keys.json agent/store.redb database.db settings/proxy.toml";
    assert_eq!(said["files"], json!(files.split(' ').collect::<Vec<_>>()));
    company.ack("backup ann-copy --agent ann").ok();
    company.ack("backup ann-copy --agent ann").fails(2, "there already");
    company.ack("restore shop-copy --config shop/proxy.toml --replace").fails(2, "in use");
    let views = ["sales --agent shop/agent --json", "purchases --agent ann --json"];
    let before = views.map(|line| company.ack(line).json(0));

    company.kill_shop();
    company.remove("shop");
    company.remove("ann");
    company.ack("restore ann-copy").fails(2, "give --agent DIR");
    company.ack("restore ann-copy --agent owner").fails(2, "other keys than the backup");
    company.ack("restore shop-copy CONFIG").fails(2, "the backup is of a proxy");
    assert!(company.ack("restore ann-copy --agent ann").ok().contains("the budget does not count"));
    assert!(company.ack("restore shop-copy --config shop/proxy.toml").ok().contains("work again"));
    company.open_shop();
    assert_eq!(views.map(|line| company.ack(line).json(0)), before);
    let receipt = company.user.read("paid.jwt");
    let again = company
        .ack(&format!("call SHOP/bytes --agent ann -H 'ACK-Receipt: {}' --json", receipt.trim()));
    assert!(again.code != 0 && again.out.contains("receipt_spent"), "{again:#?}");
    company.buy("ann").ok();
}

#[test]
fn a_backup_that_is_not_whole_is_refused_and_changes_nothing() {
    let user = User::new();
    user.ack("init").ok();
    user.ack("backup copy").ok();
    let said = user.ack("restore copy --check").ok();
    for undone in ["deposits and payouts since then", "waits again", "move it again"] {
        assert!(said.contains(undone), "{said}");
    }
    for name in ["copy", "copy/database.db", "copy/agent/keys.json", "copy/settings/operator.key"] {
        let mode = std::os::unix::fs::MetadataExt::mode(&user.path(name).metadata().unwrap());
        assert_eq!(mode & 0o077, 0, "{name}");
    }
    let restore = || user.ack("restore copy --config new/ack.toml");
    for name in ["database.db", "agent/store.redb", "agent/keys.json", "settings/ack.toml"] {
        let path = format!("copy/{name}");
        let bytes = fs::read(user.path(&path)).unwrap();
        user.write(&path, &bytes[..bytes.len() - 1]);
        restore().fails(1, &format!("the backup is damaged: {name}"));
        fs::remove_file(user.path(&path)).unwrap();
        restore().fails(1, &format!("the backup is damaged: {name}"));
        user.write(&path, bytes);
    }
    let manifest = user.read("copy/backup.json");
    for (old, new, code, cause) in [
        ("settings/operator.key", "settings/../../operator.key", 1, "leads out of the folder"),
        ("\"version\": 1", "\"version\": 2", 2, "only `version` 1"),
    ] {
        user.write("copy/backup.json", manifest.replace(old, new));
        restore().fails(code, cause);
    }
    user.ack("restore agent").fails(2, "it is no backup");
    assert!(!user.path("new").exists());
}

#[test]
fn a_backup_of_version_1_is_restored() {
    let user = User::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/backup-1");
    let said = user.ack(&format!("restore '{fixture}' --agent ann --json")).json(0);
    assert_eq!(said["takenAt"], "2027-01-15T08:00:00Z");
    assert_eq!(user.ack("identity show --agent ann --json").json(0)["id"], "did:web:ann.example");
}

/// The fixture is text, so its database and its empty store are made here, and get their hashes.
#[tokio::test]
async fn a_services_backup_of_version_1_is_restored_with_its_stamp_and_its_money() {
    let user = User::new();
    let read = |name: &str| {
        let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/backup-1-service");
        fs::read_to_string(format!("{fixture}/{name}")).unwrap()
    };
    for name in
        ["agent/identity.json", "agent/keys.json", "settings/ack.toml", "settings/operator.key"]
    {
        user.write(&format!("copy/{name}"), read(name));
    }
    drop(FileStore::open(user.path("copy/agent")).unwrap());
    let tables = sql::Database::sqlite(user.path("copy/database.db")).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(read("database.sql"))).execute(tables.pool()).await.unwrap();
    tables.close().await.unwrap();

    let database = Database::sqlite(user.path("copy/database.db")).await.unwrap();
    let stamp = Stamp::read(&database).await.unwrap().unwrap();
    database.close().await.unwrap();
    let (id, did) = ("e78aec0f-a1bf-4c86-9d73-3b51c8bfa874", "did:web:pay.example.com");
    assert_eq!([stamp.id, stamp.did], [id, did]);
    assert_eq!(stamp.keys, ["HViOdaRjteHHbWc3FAKFfLlCQUAXGnT6cgbd5ikypt4"]);
    assert_eq!(stamp.seen_at, 1_798_615_780_240);

    let mut manifest: Value = serde_json::from_str(&read("backup.json")).unwrap();
    for name in ["database.db", "agent/store.redb"] {
        let bytes = fs::read(user.path(&format!("copy/{name}"))).unwrap();
        manifest["files"][name] = json!(hex::encode(digest(&SHA256, &bytes)));
    }
    user.write("copy/backup.json", manifest.to_string());
    let said = user.ack("restore copy --nobody-stopped --json").json(0);
    assert_eq!(
        [&said["kind"], &said["did"], &said["takenAt"]],
        ["service", did, "2026-12-30T07:29:41Z"]
    );
    assert!(user.read("agent/service.json").contains(id));
    assert_eq!(user.ack("ledger balance did:web:ann.example").ok(), "20.00 USD");
    assert_eq!(user.serve("").did, did);
}
