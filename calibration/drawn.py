"""Draw receipts, screenshots, charts and gauges whose labels follow from what was drawn.

    python -m calibration.drawn FOLDER

It writes the images and ``drawn.jsonl``, the same on each run. Each image is a group. The
development and test groups share no font, shop or application. Debian's fonts-dejavu,
fonts-liberation and fonts-freefont-ttf have the fonts.
"""

import json
import random
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

GROUPS = {"receipt": 14, "screenshot": 7, "chart": 4, "gauge": 12}
"""Images of each kind in each split."""
FIRST = {"development": 0, "test": 100}
"""The number of a split's first image. Test images below 100 helped to design the readout."""
FONTS = {
    "development": "DejaVuSansMono LiberationSans-Regular FreeSerif FreeMonoBold DejaVuSans",
    "test": "LiberationMono-Regular FreeSans DejaVuSerif DejaVuSansCondensed LiberationMono-Bold",
}
SHOPS = {
    "development": "Harbor Deli|Maple Market|Corner Pharmacy|Luna Cafe|Pine Hardware|Tokyo Grill",
    "test": "Orchard Foods|River Books|Sunrise Bakery|Metro Fuel|Copper Kitchen|Garden Supply",
}
APPS = {
    "development": "Billing|Orders|Team settings|Shipments|Subscriptions",
    "test": "Invoices|Reservations|Deployments|Support tickets|Payouts",
}
ITEMS = (
    "Coffee|Green tea|Bagel|Chicken rice|Orange juice|Batteries|Notebook|Soap|Tomato soup|Milk 1L|"
    "Bread|Noodles|Tape|Apples|Cheese|Water|Fries|Salad|Light bulb|Yogurt"
).split("|")
STATUSES = ["Paid", "Pending", "Failed", "Refunded", "Cancelled", "Approved", "Overdue"]
BUTTONS = ["Save changes", "Delete account", "Download PDF", "Try again", "Send invite", "Pay now"]
PEOPLE = ["Ana Ruiz", "Tom Baker", "Mei Chen", "Omar Ali", "Eva Novak", "Sam Okoro"]
COLOURS = ["#2563eb", "#16a34a", "#dc2626", "#7c3aed", "#ea580c", "#0f766e"]

GAUGES = [("Upload", "progress bar"), ("Battery", "battery"), ("Storage", "bar"), ("Fuel", "gauge")]


def near(value, rng):
    """The same figure with one digit changed."""
    at = rng.choice([i for i, character in enumerate(value) if character.isdigit()][:4])
    return value[:at] + rng.choice([d for d in "123456789" if d != value[at]]) + value[at + 1 :]


def pair(rng, kind, wordings, right, wrong):
    """A true row and its near miss in one wording. A tuple is a text with its criterion."""
    wording = rng.choice(wordings)
    for value, label in ((right, True), (wrong, False)):
        if isinstance(wording, tuple):
            asked = {"text": wording[0].format(value), "criterion": wording[1]}
        else:
            asked = {"question" if wording.endswith("?") else "criterion": wording.format(value)}
        yield {"type": "yes_no", "kind": kind, **asked, "label": label}


def choice(question, options, right):
    options = dict.fromkeys(options)
    return {"type": "choice", "kind": "choice", "question": question, "options": options} | {
        "label": right
    }


def receipt(rng, font, split):
    shop, other = rng.sample(SHOPS[split].split("|"), 2)
    sign, money = rng.choice(
        [("$", lambda c: f"{c / 100:.2f}")] * 3
        + [("", lambda c: f"{c / 100:.2f}"), ("", lambda c: f"{c * 10:,}")]
        + [("€", lambda c: f"{c / 100:.2f}".replace(".", ","))]
    )
    items = [(name, rng.randint(90, 2400)) for name in rng.sample(ITEMS, rng.randint(2, 9))]
    subtotal = sum(price for _, price in items)
    total = subtotal + (tax := round(subtotal * rng.choice([0.06, 0.08, 0.1, 0.19])))
    cash = (total // 1000 + rng.randint(1, 2)) * 1000
    date = f"{rng.randint(1, 12):02}/{rng.randint(1, 28):02}/20{rng.randint(18, 26)}"
    rule, shown = ("-" * 24, None), sign * rng.randint(0, 1)
    word = rng.choice(["TOTAL", "Total", "Grand Total", "Total due", "TOTAL"])
    sums = [("Subtotal", subtotal), (rng.choice(["Tax", "VAT"]), tax), (word, total)]
    sums += rng.choice([[("Cash", cash), ("Change", cash - total)]] * 2 + [[("VISA", total)]])
    lines = [(shop, None), (f"{rng.randint(2, 900)} High Street", None)]
    lines += [(date, f"No. {rng.randint(1000, 99999)}"), rule]
    lines += [(name, money(price)) for name, price in items] + [rule]
    lines += [(name, shown + money(cents)) for name, cents in sums] + [("Thank you!", None)]
    case, size = rng.choice([str, str.upper]), rng.randint(16, 30)
    width, step = size * rng.randint(19, 24), int(size * rng.uniform(1.25, 1.7))
    paper = Image.new("RGB", (width, step * (len(lines) + 3)), rng.choice(["white", "#f3efe4"]))
    draw, ink = ImageDraw.Draw(paper), rng.choice(["black", "#333", "#4a4a60"])
    for row, (left, right) in enumerate(lines, 2):
        face = font(int(size * 1.25) if row == 2 else size)
        x, anchor = (width / 2, "mm") if right is None else (size, "lm")
        draw.text((x, row * step), case(left), ink, face, anchor)
        draw.text((width - size, row * step), right or "", ink, face, "rm")
    wordings = [
        "Is the total {}?",
        "shows a total of {}",
        "The total on the receipt is {}.",
        "Does the receipt show a total of {}?",
        ("Your total was {}.", "matches the receipt"),
        ("The receipt comes to {} in total.", "is supported by the image"),
    ]
    right = sign + money(total)
    rows = [*pair(rng, "digit", wordings, right, near(right, rng))]
    rows += pair(rng, "other line", wordings, right, sign + money(rng.choice([subtotal, cash])))
    rows += rng.choice(
        [
            pair(rng, "label", ["is a receipt from {}", 'Is the shop called "{}"?'], shop, other),
            pair(rng, "digit", ["is dated {}", "Is the date {}?"], date, near(date, rng)),
        ]
    )
    return photographed(paper, rng) if rng.random() < 0.6 else paper, rows


def photographed(paper, rng):
    """On a table, askew, unevenly lit and a little out of focus."""
    size = int(paper.width * rng.uniform(1.2, 1.8)), int(paper.height * rng.uniform(1.1, 1.3))
    table = Image.new("RGB", size, rng.choice(["#6b4a2f", "#30343a", "#b9b2a6"]))
    turned = paper.convert("RGBA").rotate(rng.uniform(-4, 4), Image.BICUBIC, expand=True)
    table.paste(turned, ((size[0] - turned.width) // 2, (size[1] - turned.height) // 2), turned)
    values = np.asarray(table.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9))), float)
    values *= np.linspace(rng.uniform(0.65, 1), rng.uniform(0.8, 1), size[1])[:, None, None]
    values += np.random.default_rng(rng.randrange(2**32)).normal(0, 4, values.shape)
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def screenshot(rng, font, split):
    width, height, size = rng.choice([(1280, 720, 16), (1024, 640, 18), (750, 1334, 30)])
    back, panel, ink = rng.choice(
        [("white", "#eef1f5", "#111")] * 2 + [("#16181d", "#262a33", "#eee")]
    )
    image, colour = Image.new("RGB", (width, height), back), rng.choice(COLOURS)
    draw, apps = ImageDraw.Draw(image), rng.sample(APPS[split].split("|"), 5)
    draw.rectangle((0, 0, width, size * 3), colour)
    draw.text((size, size * 1.5), apps[0], "white", font(int(size * 1.4)), "lm")
    left = size * (14 if width > height else 1.5)
    if width > height:
        draw.rectangle((0, size * 3, size * 12, height), panel)
        for row, name in enumerate(["Home", "Search", "Reports", "Help"]):
            draw.text((size, size * (5 + 2.5 * row)), name, ink, font(size))
    (status, wrong), (button, absent) = rng.sample(STATUSES, 2), rng.sample(BUTTONS, 2)
    number, amount = str(rng.randint(10000, 99999)), f"${rng.randint(500, 90000) / 100:.2f}"
    fields = [("Status", status), ("Reference", number), ("Amount", amount)]
    fields += [("Customer", rng.choice(PEOPLE)), ("Fee", f"${rng.randint(50, 900) / 100:.2f}")]
    for row, (name, value) in enumerate(rng.sample(fields, 5)):
        y = size * (6 + 3.2 * row)
        draw.rounded_rectangle((left, y - size * 1.2, width - size * 2, y + size * 1.2), 6, panel)
        draw.text((left + size, y), name, ink, font(size), "lm")
        draw.text((left + size * 10, y), value, ink, font(size), "lm")
    draw.rounded_rectangle((left, size * 22, left + size * 12, size * 25), 8, colour)
    draw.text((left + size * 6, size * 23.5), button, "white", font(size), "mm")
    statuses = ['shows the status "{}"', "Is the status {}?", ("The status is {}.", "is accurate")]
    buttons = ['has a button labelled "{}"', 'Is there a "{}" button?']
    name, value = rng.choice([("amount", amount), ("reference", number)])
    figures = [f"Is the {name} {{}}?", f"shows the {name} {{}}", f"The {name} is {{}}."]
    return image, [
        *pair(rng, "label", statuses, status, wrong),
        *pair(rng, "label", buttons, button, absent),
        *pair(rng, "digit", figures, value, near(value, rng)),
        choice("What is the status?", sorted({status, wrong, *STATUSES[:2]}), status),
    ]


def chart(rng, font, split):
    names = rng.choice(["North South East West", "Jan Feb Mar Apr May", "Web Store Phone"]).split()
    values = dict(zip(names, rng.sample(range(12, 99, 9), len(names)), strict=True))
    image, colour = Image.new("RGB", (640, 480), "white"), rng.choice(COLOURS)
    draw, step = ImageDraw.Draw(image), 540 / len(names)
    draw.text((320, 25), rng.choice(["Sales", "Visits", "Returns"]), "black", font(24), "mm")
    draw.line((60, 50, 60, 430, 610, 430), "black", 2)
    for column, (name, value) in enumerate(values.items()):
        x, top = 65 + step * (column + 0.5), 430 - value * 3.6
        draw.rectangle((x - step / 3, top, x + step / 3, 429), colour)
        draw.text((x, top - 12), str(value), "black", font(18), "mm")
        draw.text((x, 450), name, "black", font(18), "mm")
    highest, *lower = sorted(names, key=values.get, reverse=True)
    value = str(values[name := rng.choice(names)])
    tallest = ["Is {} the highest bar?", ("{} has the highest value.", "matches the chart")]
    figures = [f"Is the value for {name} {{}}?", f"shows that {name} has a value of {{}}"]
    return image, [
        *pair(rng, "comparison", tallest, highest, rng.choice(lower)),
        *pair(rng, "digit", figures, value, near(value, rng)),
        choice("Which has the highest value?", names, highest),
    ]


def gauge(rng, font, split):
    image, colour = Image.new("RGB", (480, 240), "white"), rng.choice(COLOURS)
    draw, (subject, thing) = ImageDraw.Draw(image), rng.choice(GAUGES)
    level = rng.randrange(3)
    share = (0.08, 0.5, 0.94)[level] + rng.uniform(-0.04, 0.04)
    draw.text((40, 60), subject, "black", font(26), "lm")
    draw.rectangle((40, 110, 440, 160), "#e5e7eb", "#555", 2)
    draw.rectangle((42, 112, 40 + 400 * share, 158), colour)
    if rng.random() < 0.5:
        draw.text((440, 60), f"{share:.0%}", "black", font(26), "rm")
    levels = ["Nearly empty", "About half full", "Nearly full"]
    asked = {"type": "score", "kind": "score", "question": f"How full is the {thing}?"}
    return image, [asked | {"levels": levels, "label": level}]


def write(folder: Path) -> Path:
    """Draw every image into the folder, and give the file of their rows."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for split, fonts in FONTS.items():
        for draw in (receipt, screenshot, chart, gauge):
            for number in range(GROUPS[task := draw.__name__]):
                rng = random.Random(group := f"{task}-{split}-{FIRST[split] + number}")
                face = rng.choice(fonts.split()) + ".ttf"
                image, asked = draw(rng, lambda size, f=face: ImageFont.truetype(f, size), split)
                image.save(folder / (file := group + (".jpg" if task == "receipt" else ".png")))
                shared = {"task": task, "group": group, "split": split, "image": file}
                rows += [{"id": f"{group}-{n}"} | shared | row for n, row in enumerate(asked)]
    (path := folder / "drawn.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


if __name__ == "__main__":
    print(write(Path(sys.argv[1])))
