//! Using a page as a person does: by what it says.

use casework_tests::{Api, Process, eventually, until};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::driver::{ACTIONS, CLICK, Command, EXECUTE, FIND, NAVIGATE, REFRESH, Session, TYPE};

/// WebDriver's name for the member that holds an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
pub const BACKSPACE: &str = "\u{e003}";
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const ARROW_LEFT: &str = "\u{e012}";
/// Control-A.
const SELECT_ALL: &str = "\u{e009}a";

pub struct Browser {
    session: Session,
    /// Where the dashboard is, with no `/` at the end.
    pub site: String,
    _process: Process,
    /// Its profile and its downloads.
    folder: TempDir,
}

impl Browser {
    pub async fn chromium() -> Self {
        let folder = TempDir::new().unwrap();
        let (session, _process) = Session::chromium(folder.path()).await;
        Self { session, site: String::new(), _process, folder }
    }

    pub async fn firefox() -> Self {
        let folder = TempDir::new().unwrap();
        let (session, _process) = Session::firefox(folder.path()).await;
        Self { session, site: String::new(), _process, folder }
    }

    /// In Chromium.
    pub async fn open(site: &Api, page: &str) -> Self {
        let browser = Self { site: site.url.clone(), ..Self::chromium().await };
        browser.go(page).await;
        browser
    }

    async fn run(&self, command: Command, body: Value) -> Value {
        self.session.command(command, body).await.unwrap()
    }

    pub async fn go(&self, page: &str) {
        self.visit(&format!("{}/#/{page}", self.site)).await;
    }

    pub async fn visit(&self, url: &str) {
        self.run(NAVIGATE, json!({"url": url})).await;
    }

    pub async fn reload(&self) {
        self.run(REFRESH, json!({})).await;
    }

    /// Goes on under another name, as "Change name" does.
    pub async fn work_as(&self, operator: &str) {
        self.eval(&format!("sessionStorage.setItem('operator', '{operator}')")).await;
        self.reload().await;
    }

    /// A promise is awaited.
    pub async fn eval(&self, expression: &str) -> Value {
        self.run(EXECUTE, json!({"script": format!("return {expression}"), "args": []})).await
    }

    /// As `eval`, for a page that may be leaving: a script that a navigation interrupts has no value, or fails.
    async fn glance(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.session.command(EXECUTE, script).await.unwrap_or_default()
    }

    /// Waits until an expression has a value.
    pub async fn finds(&self, expression: &str, wanted: Value) {
        let mut last = LastSeen(String::new());
        until(&format!("{expression} is {wanted}"), async || {
            let found = self.eval(expression).await;
            last.0 = format!("found {found} in:\n{}", self.text().await);
            found == wanted
        })
        .await;
    }

    /// The visible text of the open dialog, or else of the page.
    pub async fn text(&self) -> String {
        let text = self.glance("(document.querySelector('dialog[open]') ?? document.body).innerText").await;
        text.as_str().unwrap_or_default().into()
    }

    /// Waits until the page says something, and returns all that it says then.
    pub async fn sees(&self, wanted: &str) -> String {
        let mut last = LastSeen(String::new());
        until(&format!("the page says {wanted:?}"), async || {
            last.0 = self.text().await;
            last.0.contains(wanted)
        })
        .await;
        last.0.clone()
    }

    /// Waits until the buttons in the page's content have these texts.
    pub async fn offers(&self, buttons: &[&str]) {
        self.finds("[...document.querySelectorAll('main button')].map((button) => button.innerText)", json!(buttons))
            .await;
    }

    /// Waits until the control with this label holds a text.
    pub async fn holds(&self, label: &str, text: &str) {
        self.finds(&format!("{}?.value", element(&control(label))), json!(text)).await;
    }

    /// Waits until what is written beside the control with this label has a text in it.
    pub async fn notes(&self, label: &str, text: &str) {
        self.finds(&format!("{}?.parentNode.innerText.includes({text:?})", element(&control(label))), json!(true))
            .await;
    }

    /// Waits until the control with this label suggests these names.
    pub async fn suggests(&self, label: &str, names: &[&str]) {
        let options = format!("[...{}?.list?.options ?? []].map((option) => option.value)", element(&control(label)));
        self.finds(&options, json!(names)).await;
    }

    /// Clicks the button or the link with this text or this accessible name.
    pub async fn click(&self, name: &str) {
        self.click_within("", name).await;
    }

    /// The same, in the row or the list's item that has a text in it.
    pub async fn click_beside(&self, text: &str, name: &str) {
        self.click_within(&format!("//*[self::tr or self::li][contains(., '{text}')]"), name).await;
    }

    async fn click_within(&self, scope: &str, name: &str) {
        self.act(&format!("{scope}{}", clickable(name)), CLICK, json!({})).await;
    }

    /// Clicks a control, and then the place of another at the moment when a condition comes to hold. That
    /// is a double click at its worst, however slow the machine is.
    pub async fn click_twice(&self, first: &str, change: &str, second: &str) {
        let script = format!(
            "void new MutationObserver((_, observer) => {{
                if (!({change})) return;
                observer.disconnect();
                const box = {}.getBoundingClientRect();
                document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)
                    .dispatchEvent(new MouseEvent('click', {{bubbles: true, cancelable: true, detail: 2}}));
                document.body.dataset.clicked = '';
            }}).observe(document.body, {{subtree: true, childList: true, characterData: true}})",
            element(&clickable(second))
        );
        self.eval(&script).await;
        self.click(first).await;
        self.finds("'clicked' in document.body.dataset && delete document.body.dataset.clicked", json!(true)).await;
    }

    /// Replaces what the control with this label holds.
    pub async fn fill(&self, label: &str, keys: &str) {
        self.act(&control(label), TYPE, json!({"text": SELECT_ALL})).await;
        self.press(keys).await;
    }

    pub async fn choose(&self, label: &str, option: &str) {
        self.act(&format!("{}/option[.='{option}']", control(label)), CLICK, json!({})).await;
    }

    /// Gives a local file to the button with this accessible name, in place of the system's dialog that it opens.
    pub async fn upload(&self, button: &str, name: &str, content: &str) {
        let path = self.folder.path().join("uploads").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        self.act(&format!("{}/following-sibling::input", clickable(button)), TYPE, json!({"text": path})).await;
    }

    /// Types into whatever has the focus.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.run(ACTIONS, json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}))
            .await;
    }

    /// Types into the first part of a date, and on from there.
    pub async fn press_in(&self, label: &str, keys: &str) {
        self.finds(
            &format!(
                "(document.activeElement.blur(), {}?.focus(), document.activeElement.tagName)",
                element(&control(label))
            ),
            json!("INPUT"),
        )
        .await;
        self.press(keys).await;
    }

    /// Turns the mouse's wheel over whatever has the focus.
    pub async fn wheel(&self) {
        // Chromium steps a number only if something listens to the wheel, as extensions do.
        let origin = self.eval("(document.activeElement.onwheel = () => {}, document.activeElement)").await;
        let turn = json!({"type": "scroll", "x": 0, "y": 0, "deltaX": 0, "deltaY": 120, "origin": origin});
        self.run(ACTIONS, json!({"actions": [{"type": "wheel", "id": "wheel", "actions": [turn, turn]}]})).await;
    }

    /// A download has its name only once it is whole.
    pub async fn downloaded(&self, name: &str) -> String {
        let read = async || std::fs::read_to_string(self.folder.path().join(name)).ok().filter(|text| !text.is_empty());
        eventually(&format!("{name} is downloaded"), read).await
    }

    /// Waits until the first element at an XPath takes a command. While a dialog is open, only it is searched.
    async fn act(&self, path: &str, command: Command, mut body: Value) {
        let mut last = LastSeen(String::new());
        until(&format!("{path} takes a {}", command.1), async || {
            let scope =
                if self.glance("document.querySelector('dialog[open]')").await.is_null() { "" } else { "//dialog" };
            // The dashboard lets no click through to a control that has only just appeared or moved.
            let query = json!({"using": "xpath", "value": format!("({scope}{path})[1][not(@data-unsettled)]")});
            let Ok(found) = self.session.command(FIND, query).await else {
                last.0 = self.text().await;
                return false;
            };
            body["id"] = found[ELEMENT].clone();
            self.session.command(command, body.clone()).await.is_ok()
        })
        .await;
    }

    pub async fn close(self) {
        self.session.close().await;
    }
}

fn clickable(name: &str) -> String {
    format!(
        "//*[self::button or self::a or self::input or self::summary][normalize-space()='{name}' or @aria-label='{name}']"
    )
}

fn control(label: &str) -> String {
    format!("//*[@id=//label[text()='{label}']/@for or @aria-label='{label}']")
}

/// A script for the last element at an XPath, which is the dialog's if it has one.
fn element(path: &str) -> String {
    format!("document.evaluate({:?}, document).iterateNext()", format!("({path})[last()]"))
}

/// Shows what the page said, if the wait for something else fails.
struct LastSeen(String);

impl Drop for LastSeen {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the page ---\n{}", self.0);
        }
    }
}
