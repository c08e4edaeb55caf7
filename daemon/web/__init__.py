"""What people look at.

    page/           follows the engines, and serves `/` and `/api/...`
    report/         follows a replay, and writes `report.html`
    plot.py         `explain --plot`: one forecast as an image or a page
    comparison.py   `evaluate --report`: models side by side

The other modules are what those share. Every page is drawn in the browser, by static/.
"""
