//! Seeded damage to what casework parses by itself. Each gets an error or a value that can be used, and never a panic.

use std::borrow::Cow;
use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::sync::Arc;

use casework_service::calendar::{
    Calendar, CalendarBuilder, Cron, Date, Duration, HolidayFile, Instant, Interval, Zone,
};
use casework_service::model::{Expr, Path, Rate, Scope, Var};
use casework_service::{Caller, Options, Paging, Service, commands, jobs, queries};
use casework_store::{Dumped, EmbeddedStore, Partition, RealTime, Store};
use fastrand::Rng;
use serde_json::{Value, json};

use super::setting;
use super::workload::{caller, parent, task};

const NOW: Instant = Instant::from_millis(1_799_053_200_000);
const PIECES: &str =
    "|-|+|.|,|:|;|/|*|=| |\n|\0|'|\"|\\|[|]|(|)|T|Z|L|#|é|😀|0|1|24|60|9999|4294967296|9223372036854775807";

/// Says what was being read when something panicked.
struct Input(String);

impl Drop for Input {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the input was {:?}", self.0);
        }
    }
}

/// `CASEWORK_TEST_SCALE` multiplies the rounds.
fn seeds(rounds: u64) -> impl Iterator<Item = Rng> {
    (0..rounds * setting("CASEWORK_TEST_SCALE", 1)).map(Rng::with_seed)
}

fn some_part(rng: &mut Rng, text: &str) -> std::ops::Range<usize> {
    let start = text.floor_char_boundary(rng.usize(..=text.len()));
    start..text.floor_char_boundary(start + rng.usize(..4))
}

/// Damaged samples must be both accepted and refused, or the damage is too light or too heavy to show anything.
fn fuzz(rounds: u64, samples: &[&str], accepts: impl Fn(&str) -> bool) {
    assert!(samples.iter().all(|sample| accepts(sample)), "one of {samples:?} is refused");
    let (pieces, mut outcomes) = (Vec::from_iter(PIECES.split('|')), [0, 0]);
    for mut rng in seeds(rounds) {
        let mut text = Input(rng.choice(samples).unwrap().to_string());
        for _ in 0..rng.usize(1..4) {
            let other = rng.choice(samples).unwrap();
            let piece = if rng.bool() { rng.choice(&pieces).unwrap() } else { &other[some_part(&mut rng, other)] };
            text.0.replace_range(some_part(&mut rng, &text.0), piece);
        }
        outcomes[usize::from(accepts(&text.0))] += 1;
    }
    assert!(!outcomes.contains(&0), "refused and accepted: {outcomes:?}");
}

/// Whatever is read must print as text that reads the same.
fn reread<T: FromStr<Err: Debug> + Display>(text: &str) -> Option<T> {
    let value: T = text.parse().ok()?;
    assert_eq!(value.to_string().parse::<T>().unwrap().to_string(), value.to_string());
    Some(value)
}

fn london() -> Zone {
    Zone::named("Europe/London").unwrap()
}

fn office(days: &str, hours: Interval, holidays: Option<&str>) -> Option<Calendar> {
    let mut builder = CalendarBuilder::new(london());
    builder.hours(days, &[hours]).ok()?;
    if let Some(text) = holidays {
        builder.holiday_file(&HolidayFile::read(text, &london()).ok()?);
    }
    let calendar = builder.build().ok()?;
    assert!(calendar.add(NOW, &"3d 2h".parse().unwrap()).ok().is_none_or(|later| later > NOW));
    Some(calendar)
}

#[test]
fn damaged_durations() {
    fuzz(3000, &["250ms", "1d 4h", "1y 2mo 3w", "90s", "P1Y2M3DT4H5M6.5S", "PT0S"], |text| {
        Duration::parse_signed(text).map(|signed| london().add(NOW, &signed)).ok();
        let Some(duration) = reread::<Duration>(text) else { return false };
        assert!(london().add(NOW, &duration).ok().is_none_or(|later| later >= NOW));
        assert!(duration.nominal_millis() >= 0 && duration.times(u32::MAX).ok().is_none_or(|long| !long.is_negative()));
        true
    });
}

#[test]
fn damaged_times() {
    let samples = ["2027-01-04T09:00:00.250Z", "2027-03-28 01:30", "0001-01-01", "9999-12-29T23:59:59+14:00"];
    fuzz(3000, &samples, |text| {
        reread::<Instant>(text);
        text.parse::<Date>().ok();
        london().parse_time(text).is_ok_and(|time| time.to_string().parse::<Instant>().unwrap() == time)
    });
}

#[test]
fn damaged_opening_hours() {
    fuzz(2000, &["09:00-17:00", "00:00-24:00"], |text| text.parse().is_ok_and(|at| office("mon", at, None).is_some()));
    fuzz(2000, &["mon-fri", "sun", "sat-sun"], |days| office(days, "09:00-17:00".parse().unwrap(), None).is_some());
}

#[test]
fn damaged_cron_expressions() {
    fuzz(1000, &["30 2 * * *", "*/15 9-17 1,15 * mon-fri", "0 0 29 2 *"], |text| {
        let Ok(cron) = text.parse::<Cron>() else { return false };
        assert!(cron.next_after(&london(), NOW).is_none_or(|next| next > NOW));
        assert!(cron.latest_until(&london(), NOW).is_none_or(|latest| latest <= NOW));
        true
    });
}

#[test]
fn damaged_holiday_files() {
    let events = [
        "DTSTART;VALUE=DATE:20270105\nDTEND;VALUE=DATE:20270107",
        "DTSTART;TZID=Asia/Tokyo:20270105T000000\nDURATION:P2D",
        "DTSTART;VALUE=DATE:20200525\nRRULE:FREQ=YEARLY;BYMONTH=5;BYDAY=-1MO;COUNT=30\nEXDATE;VALUE=DATE:20270531",
    ];
    fuzz(1000, &events, |event| {
        let file = format!("BEGIN:VCALENDAR\nBEGIN:VEVENT\n{event}\nEND:VEVENT\nEND:VCALENDAR");
        office("mon-fri", "09:00-17:00".parse().unwrap(), Some(&file)).is_some()
    });
}

#[test]
fn damaged_paths_and_rates() {
    fuzz(3000, &["params.list[0].x", r#"data["odd.\"key]"]['a b'].größe"#], |text| reread::<Path>(text).is_some());
    fuzz(3000, &["100/s", "10/5ms", "1/3d"], |text| reread::<Rate>(text).is_some());
}

struct Sample(Zone);

impl Scope for Sample {
    fn get(&self, _: Var) -> Cow<'_, Value> {
        Cow::Owned(json!({"a": 7, "b": -0.5, "text": "Zoë", "list": [1, 2, 3]}))
    }

    fn now(&self) -> Instant {
        NOW
    }

    fn zone(&self) -> &Zone {
        &self.0
    }

    fn calendar(&self, _: &str) -> Option<Arc<Calendar>> {
        None
    }
}

#[test]
fn damaged_expressions() {
    let samples = [
        "data.a * 3 / 2 % 5 - data.b < 10u ? -data.a : 1e3",
        "data.list.map(x, {'k': x + 1}).exists(m, m.k in [2, 3]) && data.list[1] == 2",
        r"data.text.substring(1, 2) + '\u00e9\x41' + string(int('12'))",
        "add_time(now, '3d') - duration('90s') > timestamp('2027-01-01T00:00:00Z')",
    ];
    fuzz(1000, &samples, |text| Expr::compile(text, 4096).is_ok_and(|expr| expr.eval(&Sample(london())).is_ok()));
}

const PARTITION: Partition = Partition(0);

fn service() -> Service {
    let store: Arc<dyn Store> = Arc::new(EmbeddedStore::simulated(1, RealTime(NOW.millis() * 1000)));
    Service::new(store, Options { seed: 0, ..Options::default() })
}

/// Runs what is due, other than calls. Returns whether every job was committed.
async fn work(service: &Service) -> bool {
    let Ok(snapshot) = service.config.refresh().await else { return false };
    let lanes = casework_service::engine::Lane::BUILT_IN;
    let mut is_done = true;
    for job in jobs::dispatch_due(&service.config, &snapshot, PARTITION, &lanes).await.unwrap().messages {
        is_done &= service.runner.run(&job).await.is_ok();
    }
    is_done
}

/// A namespace whose cases have timers due, mail unread, and rows.
async fn namespace_at_work() -> Vec<Dumped> {
    let service = service();
    let app = include_str!("app.yaml").replace("MOCK", "{env: NOWHERE}");
    commands::deploy(&service.config, &Caller::operator("ada").unwrap(), &[("app.yaml".to_owned(), app)].into())
        .await
        .unwrap();
    let mut dependant = task("dependant", 0);
    dependant["depends_on"] = json!(["top", "late"]);
    let late = json!({"type": "Late", "id": "late", "data": {"done": 0, "wait": 3000, "log": []}});
    let cases = json!([parent("top", &[1, 1, 3000]), late, dependant, caller(Some("caller"), "echo", json!(0))]);
    let cases = serde_json::from_value(cases).unwrap();
    commands::create_batch(&service.writer, &Caller::operator("ana").unwrap(), cases, false).await.unwrap();
    // The children start, and two of them end while their letters wait in a paused queue.
    for is_paused in [false, true] {
        commands::set_paused(&service.config, &Caller::operator("ada").unwrap(), "flow-dependencies", is_paused)
            .await
            .unwrap();
        assert!(work(&service).await);
        tokio::time::advance(std::time::Duration::from_millis(10)).await;
    }
    commands::set_paused(&service.config, &Caller::operator("ada").unwrap(), "flow-dependencies", false).await.unwrap();
    let (items, more) = service.storage.store().dump(PARTITION, None).await.unwrap();
    assert!(more.is_none() && items.iter().any(|item| matches!(item, Dumped::Mail { .. })), "{items:?}");
    items
}

/// Changes a few bytes of a case's record or mail. Returns whether the item was one.
fn damage(rng: &mut Rng, item: &mut Dumped) -> bool {
    let (id, stored) = match item {
        Dumped::Head { id, value } | Dumped::Row { id, value, .. } => (id, value),
        Dumped::Mail { id, bodies } => (id, &mut bodies[0]),
        _ => return false,
    };
    if id.starts_with('!') {
        return false;
    }
    let (mut bytes, at) = (stored.to_vec(), rng.usize(..stored.len()));
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        // The greatest number that the encoding has.
        1 | 2 => drop(bytes.splice(at..=at, [[0xff; 9].as_slice(), &[1]].concat())),
        3 | 4 => bytes[at] = rng.u8(..8),
        _ => bytes[at] ^= 1 << rng.u8(..7),
    }
    *stored = bytes.into();
    true
}

#[tokio::test(start_paused = true)]
async fn a_damaged_record_or_letter_fails_no_batch() {
    let (sound, mut set_aside) = (namespace_at_work().await, 0);
    for mut rng in seeds(200) {
        let (mut items, service, _seed) = (sound.clone(), service(), Input(format!("seed {}", rng.get_seed())));
        while !{
            let victim = rng.usize(..items.len());
            damage(&mut rng, &mut items[victim])
        } {}
        service.storage.store().load(PARTITION, &items).await.unwrap();
        for _ in 0..4 {
            tokio::time::advance(std::time::Duration::from_secs(1)).await;
            assert!(work(&service).await, "a batch failed");
        }
        for id in ["top", "top.1", "top.3", "late", "dependant", "caller"] {
            drop((
                queries::case(&service.reader, id).await,
                queries::why(&service.reader, id).await,
                queries::history(&service.reader, id, &Paging::default()).await,
            ));
        }
        set_aside += queries::queues(&service.reader).await.unwrap().iter().map(|queue| queue.broken).sum::<u64>();
    }
    assert!(set_aside > 0);
}
