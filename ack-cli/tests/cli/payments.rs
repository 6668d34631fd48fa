use serde_json::json;

use crate::user::User;

#[test]
fn the_filters_of_a_list_reach_the_service() {
    let user = User::new();
    let dev = user.dev();
    let list = |flags: &str| user.ack(&format!("payments list {flags} --service {}", dev.url));
    let page = list("--search INV-7 --state paid --from 2027-01 --to 2027-01-31 --json").json(0);
    assert_eq!(page["payments"], json!([]));
    list("--state lost").fails(1, "a state is one of");
    list("--from 2027-02 --to 2027-01").fails(1, "comes after");
}
