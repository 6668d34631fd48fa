//! A company's year, through the commands alone. The ledger balances after each step.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::{fs, thread};

use serde_json::Value;

use crate::company::Company;
use crate::user::eventually;

/// Each of three agents gets 20 USD.
const DEPOSITED: u64 = 6000;

#[test]
fn a_year_on_sqlite() {
    a_year(["ack.db", "second.db", "third.db"].map(str::to_owned));
}

#[test]
#[ignore = "needs PostgreSQL at ACK_TEST_POSTGRES"]
fn a_year_on_postgres() {
    let server = std::env::var("ACK_TEST_POSTGRES").unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let create = async |n| {
        let name = format!("year_{}_{n}", std::process::id());
        let database = ack_axum::sql::Database::open(&server).await.unwrap();
        let statement = sqlx::AssertSqlSafe(format!("CREATE DATABASE {name}"));
        sqlx::raw_sql(statement).execute(database.pool()).await.unwrap();
        database.close().await.unwrap();
        format!("{}/{name}", server.rsplit_once('/').unwrap().0)
    };
    a_year([1, 2, 3].map(|n| runtime.block_on(create(n))));
}

struct Year {
    company: Company,
    /// Two agents that go on, and one that is cut off.
    ann: String,
    bob: String,
    mal: String,
    seller: String,
}

/// The service runs on each of these databases in turn.
fn a_year([first, second, third]: [String; 3]) {
    let mut year = Year::set_up(&first);
    year.trade();
    year.company.ack("backup spring CONFIG").ok();
    let held = year.cut_off();
    let sold = year.back_up_under_load();

    // A backup from before the stop, while the former database can still be read.
    year.company.stop();
    year.move_to(&first, &second);
    let former = if first.contains("://") { first } else { format!("pay/{first}") };
    let said = year.company.ack(&format!("restore spring CONFIG --former {former} --json")).json(0);
    assert_eq!(said["since"]["stops"], "kept");
    assert!(said["since"]["lostPayments"].as_u64().unwrap() >= *sold.start(), "{said}");
    year.company.start();
    year.mal_buys_nothing(&held);
    year.company.buy("ann").ok();
    year.balances(DEPOSITED);

    // The machine is lost, just after one more agent was stopped.
    year.company.ack("agents stop bob --service PAY --agent owner").ok();
    year.lose_everything(&third);
    let earned = year.company.cents(&year.seller);
    assert!(sold.contains(&(earned / 5)), "{earned} cents, and {sold:?} sales");
    for name in ["ann", "bob"] {
        assert_eq!(year.company.buy(name).code, 4);
    }
    year.company.ack("agents resume ann --service PAY --agent owner").ok();
    year.company.enrol("ann", &year.ann, "owner").ok();
    year.company.ack("call SHOP/bytes?new --agent ann --wallet PAY --budget '100 USD'").ok();
    assert_eq!(year.company.buy("bob").code, 4);
    year.mal_buys_nothing(&held);
    assert_eq!(year.company.cents(&year.seller), earned + 5);

    year.rotate();
    year.refund_a_part();
    year.pay_out();
}

fn cents(money: &Value) -> u64 {
    assert_eq!((&money["decimals"], &money["currency"]), (&2.into(), &"USD".into()));
    money["amount"].as_str().unwrap().parse().unwrap()
}

impl Year {
    fn set_up(database: &str) -> Self {
        let mut company = Company::new(&format!("--database {database}"));
        company.edit("pay/ack.toml", "# hold_above = [\"100 USD\"]", "hold_above = [\"10 USD\"]");
        company.ack("serve CONFIG --check").ok();
        company.start();
        company.open_shop();
        let [ann, bob, mal] = ["ann", "bob", "mal"].map(|name| {
            let did = company.hire(name);
            company.ack(&format!("agents name {did} {name} --service PAY --agent owner")).ok();
            did
        });
        company.ack("identity set --agent shop/agent --did SHOP").ok();
        let seller = company.shop.url.clone();
        let year = Self { company, ann, bob, mal, seller };
        year.balances(DEPOSITED);
        year
    }

    /// Every entry adds up, and the accounts hold what the bank should.
    #[track_caller]
    fn balances(&self, at_the_bank: u64) {
        let report = self.company.ack("ledger report CONFIG --json").json(0);
        let totals = &report["totals"][0];
        assert_eq!(cents(&totals["bank"]), at_the_bank, "{report}");
        assert_eq!(cents(&totals["accounts"]) + cents(&totals["waiting"]), at_the_bank, "{report}");
    }

    fn operator(&self, words: &str) -> crate::user::Run {
        self.company.ack(&format!("payments {words} --service PAY --key pay/operator.key --json"))
    }

    /// Mal ends it with a renewed credential, a copy of its earlier folder, and a held payment.
    fn trade(&self) {
        let company = &self.company;
        for name in ["ann", "bob", "mal"] {
            company.buy(name).ok();
        }
        fs::create_dir(company.user.path("mal-copy")).unwrap();
        for file in ["keys.json", "credential.jwt", "store.redb"] {
            let [from, to] =
                ["mal", "mal-copy"].map(|it| company.user.path(&format!("{it}/{file}")));
            fs::copy(from, to).unwrap();
        }
        company.ack("credential renew --agent mal").ok();
        let dear = "call SHOP/bytes -X POST --agent mal --wallet PAY --budget '100 USD' --wait 1";
        eventually(|| {
            assert_eq!(company.ack(dear).code, 5);
            self.operator("list").json(0)["payments"].get(0).map(drop)
        });
        assert_eq!((company.cents(&self.seller), company.cents(&self.mal)), (15, 1995));
        self.balances(DEPOSITED);
    }

    /// Yields the id of the payment that was held.
    fn cut_off(&self) -> String {
        let held = self.operator("list").json(0)["payments"][0]["id"].as_str().unwrap().to_owned();
        self.company.ack("identity new --agent accomplice").ok();
        self.company.buy("bob").ok();
        self.company.ack(&format!("agents stop {} --service PAY --agent owner", self.mal)).ok();
        self.mal_buys_nothing(&held);
        held
    }

    /// The first four ways. After a restore, this is the fifth.
    fn mal_buys_nothing(&self, held: &str) {
        let company = &self.company;
        // At once, so that a list of revocations which the service has cached would still be fresh.
        assert_eq!(company.buy("mal").code, 4);
        assert_eq!(company.buy("mal-copy").code, 4);
        assert_eq!(company.ack("credential renew --agent mal").code, 1);
        for owner in ["mal", "accomplice"] {
            assert_eq!(company.enrol("mal", &self.mal, owner).code, 1);
        }
        self.operator(&format!("approve {held}"));
        let state = eventually(|| {
            let state = self.operator(&format!("show {held}")).json(0)["state"].clone();
            (state != "pending").then_some(state)
        });
        assert_ne!(state, "paid");
        assert_eq!(company.cents(&self.mal), 1995);
        self.balances(DEPOSITED);
    }

    /// Yields how many sales the service's backup can have.
    fn back_up_under_load(&self) -> std::ops::RangeInclusive<u64> {
        let company = &self.company;
        let (sales, is_done) =
            (AtomicU64::new(company.cents(&self.seller) / 5), AtomicBool::new(false));
        let sold = thread::scope(|scope| {
            let buyers = ["ann", "bob"].map(|name| {
                let (sales, is_done) = (&sales, &is_done);
                scope.spawn(move || {
                    // However slow the backups are, the money lasts.
                    for _ in (0..150).take_while(|_| !is_done.load(SeqCst)) {
                        company.buy(name).ok();
                        sales.fetch_add(1, SeqCst);
                    }
                })
            });
            let start = sales.load(SeqCst);
            let before = eventually(|| Some(sales.load(SeqCst)).filter(|now| *now > start));
            let pay = company.ack("backup summer CONFIG");
            let after = sales.load(SeqCst) + buyers.len() as u64;
            let others =
                ["backup shop-copy --config shop/proxy.toml", "backup ann-copy --agent ann"];
            let others = others.map(|line| company.ack(line));
            is_done.store(true, SeqCst);
            others.iter().chain([&pay]).for_each(|run| drop(run.ok()));
            before..=after
        });
        for copy in ["summer", "shop-copy", "ann-copy"] {
            company.ack(&format!("restore {copy} --check")).ok();
        }
        assert_eq!(company.cents(&self.seller), sales.load(SeqCst) * 5);
        company.ack("sales check --agent shop/agent --service PAY").ok();
        self.balances(DEPOSITED);
        sold
    }

    fn move_to(&self, old: &str, new: &str) {
        let file = if old.contains("://") { "pay/database.url" } else { "pay/ack.toml" };
        self.company.edit(file, old, new);
    }

    fn lose_everything(&mut self, database: &str) {
        self.company.kill();
        self.company.remove("pay");
        if database.contains("://") {
            self.company.user.write("pay/database.url", database);
        }
        self.company.start_with("restore summer CONFIG --serve");
        assert!(self.company.user.read("serve.log").contains("agents stopped: 2"));
        self.balances(DEPOSITED);
    }

    fn rotate(&mut self) {
        let company = &self.company;
        company.user.write("pay/operator.key", "the-operator's-second-key");
        for step in ["stage", "promote"] {
            company.ack(&format!("identity rotate {step} --agent pay/agent")).ok();
            company.reload();
        }
        let retire = "identity rotate retire --agent pay/agent CONFIG";
        assert_ne!(company.ack(retire).code, 0, "it would break Ann's credential");
        company.ack("credential renew --agent ann").ok();
        company.ack(&format!("{retire} --force")).ok();
        self.company.stop();
        self.company.start();
        // A seller learns of a new key when its copy of the service's document runs out.
        self.company.kill_shop();
        self.company.open_shop();
        self.company.buy("ann").ok();
        self.operator("list").json(0);
        self.balances(DEPOSITED);
    }

    /// The operator returns it by the id that the call printed, and the seller enters it.
    fn refund_a_part(&self) {
        let company = &self.company;
        let call = company.ack("call SHOP/bytes --agent ann --wallet PAY --budget '100 USD'");
        let id = call.err.trim_end().rsplit(' ').next().unwrap();
        let earned = company.cents(&self.seller);
        self.operator(&format!("refund {id} --amount '0.02 USD' --reference late")).json(0);
        let enter =
            format!("sales refund {id} --enter-only --agent shop/agent --service PAY --json");
        assert_eq!(cents(&company.ack(&enter).json(0)["refunds"][0]["amount"]), 2);
        assert_eq!(company.cents(&self.seller), earned - 2);
        self.balances(DEPOSITED);
    }

    fn pay_out(&self) {
        let company = &self.company;
        let amount = |did: &str| {
            let cents = company.cents(did);
            format!("'{}.{:02} USD'", cents / 100, cents % 100)
        };
        let (earned, all) = (company.cents(&self.seller), amount(&self.seller));
        let ask = format!("account payout {all} --to 'IBAN 1' --reference december");
        let payout = company.ack(&format!("{ask} --service PAY --agent shop/agent --json")).json(0);
        self.balances(DEPOSITED);
        company
            .ack(&format!(
                "ledger pay-out {} --reference bank-1 CONFIG",
                payout["id"].as_str().unwrap()
            ))
            .ok();
        self.balances(DEPOSITED - earned);
        for (n, did) in [&self.ann, &self.bob, &self.mal].into_iter().enumerate() {
            company
                .ack(&format!("ledger withdraw {did} {} --reference out-{n} CONFIG", amount(did)))
                .ok();
        }
        self.balances(0);
    }
}
