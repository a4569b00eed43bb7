"""Seeded notes in which each heading with `to=KEYWORD` in its title is to get that keyword."""

import random

SEQUENCES = [
    ([], ["TODO"], ["DONE"]),
    (["#+TODO: OPEN WAIT | PROVEN DROPPED"], ["OPEN", "WAIT"], ["PROVEN", "DROPPED"]),
    (["#+todo: TODO(t) WAIT(w@/!) | DONE(d!) DROPPED(c@)"], ["TODO", "WAIT"], ["DONE", "DROPPED"]),
    (["#+SEQ_TODO: TODO(!) NEXT DONE(/!)"], ["TODO", "NEXT"], ["DONE"]),
    (["#+TODO: TODO | DONE(d!)", "#+TYP_TODO: ÜBEN(ü!) | A-VERY-LONG-WORD"], ["TODO", "ÜBEN"], ["A-VERY-LONG-WORD"]),
]
STARTUP = ["logdone", "logdone", "LogDone", "nologdone", "lognotedone", "logdrawer", "logdrawer", "nologstatesreversed"]
COOKIES = ["[/]", "[%]", "[1/9]", "[0/0] [12%]", "=[1/2]=", "[[x][y [1/2] z]]", "~a [5%] b~ [/]"]
PLANNING = [
    *("SCHEDULED: <2030-01-01 Tue>", "DEADLINE: <2030-01-01 Tue -2d>  SCHEDULED: <2030-01-01 Tue>"),
    *("CLOSED: [2020-01-01 Wed 10:00]", "CLOSED: [2020-01-01 Wed 10:00] SCHEDULED: <2030-01-01 Tue>"),
    "DEADLINE: <2030-01-01 Tue> CLOSED: [2020-01-01 Wed 10:00]",
]
PROPERTIES = [
    *(":COOKIE_DATA: todo recursive", ":COOKIE_DATA: recursive", ":COOKIE_DATA: checkbox", ":COOKIE_DATA: todo"),
    *(":LOGGING: nil", ":LOGGING: logdone", ":LOGGING: DONE(!) TODO(!) PROVEN(@)", ":logging: lognotedone WAIT(/!)"),
    *(":LOG_INTO_DRAWER: t", ":LOG_INTO_DRAWER: nil", ":LOG_INTO_DRAWER: NOTES", ":Effort: small"),
]
OLD_ENTRY = '- State "DONE"       from "TODO"       [2020-01-01 Wed 10:00]'
BODIES = [
    *([""], [""], ["", ""], ["Prose."], ["- [ ] an item", "- [X] another"], [OLD_ENTRY], [":LOGBOOK:", ":END:"]),
    *([OLD_ENTRY + " \\\\", "  A remark.", OLD_ENTRY], [":LOGBOOK:", OLD_ENTRY, ":END:"], [":NOTES:", "x", ":END:"]),
    [":logbook:", "CLOCK: [2020-01-01 Wed 10:00]--[2020-01-01 Wed 11:00] =>  1:00", ":end:"],
    ["#+begin_src chaos", 'run = "true"', "#+end_src"],
]


def note_to_edit(seed):
    dice = random.Random(seed)

    def some(stock, *counts):
        return dice.choices(stock, k=dice.choice(counts))

    declarations, open_words, done_words = dice.choice(SEQUENCES)
    lines, level = [*declarations, *(f"#+STARTUP: {word}" for word in some(STARTUP, 0, 1, 2, 3))], 0
    for _ in range(dice.randint(1, 6)):
        level = dice.randint(1, level + dice.choice([1, 1, 1, 2]))
        old, new = dice.sample(open_words + done_words, 2)
        keyword = some([old], 0, 1, 1, 1)
        words = [*keyword, *some(["[#B]"], 0, 0, 1), f"{old} title", *some([f"to={new}"] if keyword else [""], 0, 1, 1)]
        lines.append(" ".join(["*" * level, *words, *some(COOKIES, 0, 1), *some(["  :a:b:"], 0, 0, 1)]))
        properties = list({line.split()[0].upper(): line for line in some(PROPERTIES, 0, 0, 1, 2)}.values())
        section = some(PLANNING, 0, 0, 1) + ([":PROPERTIES:", *properties, ":END:"] if properties else [])
        section += [line for body in some(BODIES, 0, 1, 1, 2, 3) for line in body]
        margin = dice.choice(["", "", " " * (level + 1)])
        lines += [line and margin + line for line in section]
    end = dice.choice(["\n", "\n", "\r\n"])
    return {"note.org": (end.join(lines) + end).encode(dice.choice(["utf-8", "utf-8", "utf-8-sig"]))}
