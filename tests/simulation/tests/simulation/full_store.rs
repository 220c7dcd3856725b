//! A store that refuses whatever takes more memory.

use casework_service::Error;

use crate::support::*;

#[test]
fn a_full_store_refuses_creation_and_loses_or_breaks_nothing() {
    on(FLEET, async |world| {
        world.create(vec![task("t", 500)]).await;
        world.set_full(true);
        sleep(seconds(60)).await;
        let api = world.living(Role::Api)[0].service();

        let refusal = commands::create(&api.writer, &operator("client"), task("more", 1)).await.unwrap_err();
        assert!(matches!(refusal, Error::Unavailable(why) if why.contains("maxmemory")));
        commands::set_paused(&api.config, &operator("ada"), "outside", true).await.unwrap();
        assert!((1..2000).contains(&world.reached("refused by a full store")));
        assert_eq!(world.reached("lease expired"), 0);

        world.set_full(false);
        resolves(world, "t", seconds(2)).await;
    });
}

#[test]
fn a_full_store_does_not_make_a_call_happen_again() {
    on(FLEET, async |world| {
        world.create(callers("c", "fragile", 1)).await;
        world.set_full(true);
        sleep(seconds(30)).await;

        assert_eq!(world.attempts().len(), 1);
        world.set_full(false);
    });
}
