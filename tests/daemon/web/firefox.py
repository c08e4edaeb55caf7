"""Clicks through a report in a stock Firefox, which Playwright cannot drive.

A script added to a copy of the file does the clicking, and prints what it saw.
"""

import json
import subprocess
from threading import Timer

PATIENCE = 120  # seconds
PREFERENCES = {
    "browser.dom.window.dump.enabled": True,
    # These keep it off the network.
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.preonboarding.enabled": False,
}
_WALK = """<script type="module">
const [views, faults] = [[], []];
addEventListener("error", (event) => faults.push(event.message));
addEventListener("unhandledrejection", (event) => faults.push(`${event.reason}`));
console.error = (error) => faults.push(`${error}`);
const busy = () => !document.querySelector(".card, .failure")
    || document.querySelector("[aria-busy], .chart:not([data-drawn])");
for (const text of [null, ...LINKS]) {
    [...document.querySelectorAll("a")].find((link) => link.textContent === text)?.click();
    while (busy() && !faults.length) await new Promise((done) => setTimeout(done, 50));
    const charts = [...document.querySelectorAll(".chart:has(svg)")].map((c) => c.classList[1]);
    views.push({ text: document.querySelector("main").innerText, charts });
}
dump(`SEEN ${JSON.stringify({ views, faults })}\\n`);
</script>"""


def walk(firefox, report, links, folder):
    """{views, faults}: the first view, and the one after a click on each of these links' texts."""
    page, profile = folder / "walked.html", folder / "profile"
    script = _WALK.replace("LINKS", json.dumps(links))
    page.write_text(report.read_text("utf-8") + script, "utf-8")
    profile.mkdir()
    settings = (f'user_pref("{name}", {json.dumps(v)});\n' for name, v in PREFERENCES.items())
    (profile / "user.js").write_text("".join(settings))
    command = firefox, "--headless", "--no-remote", "--profile", profile, page.as_uri()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        (limit := Timer(PATIENCE, process.kill)).start()
        try:
            return json.loads(next(line for line in process.stdout if line[:5] == b"SEEN ")[5:])
        finally:
            limit.cancel()
            process.terminate()
