package dev.tagma.internal.sim.trace;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.sim.protocol.TraceLabel;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.Locale;

/**
 * Renders a trace as an HTML page without scripts, with a column for each process and an arrow for
 * each message.
 */
final class TracePage {
  private static final String STYLE = """
      body { margin: 0; font: 13px system-ui, sans-serif; color: #1c2330; min-width: calc(90px + var(--n) * 170px) }
      h1 { font-size: 18px; margin: 12px 16px 4px }
      p, nav { margin: 6px 16px }
      label { margin-right: 14px; white-space: nowrap }
      header { position: sticky; top: 0; z-index: 1; background: #fff; border-bottom: 1px solid #99a; padding: 1px 0 6px }
      .row { display: grid; grid-template-columns: 90px repeat(calc(2 * var(--n)), minmax(0, 1fr)); text-align: center }
      main { background: linear-gradient(90deg, #0000 calc(50% - 1px), #ccd 0 50%, #0000 0) 90px 0 / calc((100% - 90px) / var(--n)) }
      main .row { content-visibility: auto; contain-intrinsic-size: auto 22px; padding-bottom: 5px }
      time { grid-area: 1 / 1; color: #667; text-align: right; padding-right: 8px; font-variant-numeric: tabular-nums }
      .row > span { position: relative; grid-row: 1 }
      .left, .right { border-bottom: 1px solid }
      .left::after, .right::after { content: ""; position: absolute; bottom: -4px; border: 3.5px solid #0000 }
      .left::after { left: 0; border-left: 0; border-right: 8px solid currentcolor }
      .right::after { right: 0; border-right: 0; border-left: 8px solid currentcolor }
      .lost { opacity: .55; border-bottom-style: dashed }
      .event { background: #ffe9e6; border-radius: 4px; padding: 1px 4px }
      .faults { color: #b3261e } .view_changes { color: #7b2cbf } .ordering { color: #14599b }
      .checkpoints { color: #1b7a43 } .catch_up { color: #9a5b00 } .routine { color: #778 } .epochs { color: #00757f }
      """;

  private TracePage() {}

  static String render(
      String title, String verdict, List<Principal> participants, List<Trace.Row> rows) {
    StringBuilder page = new StringBuilder("<!doctype html>\n<html lang=en><meta charset=utf-8>");
    page.append("<title>%s</title>\n<style>\n%s".formatted(Text.html(title), STYLE));
    StringBuilder switches = new StringBuilder();
    for (TraceLabel.Topic topic : TraceLabel.Topic.values()) {
      String name = name(topic);
      page.append("body:has(#%s:not(:checked)) main .%s { display: none }\n".formatted(name, name));
      switches.append("<label class=%s><input type=checkbox id=%s%s> %s</label>"
          .formatted(
              name,
              name,
              topic == TraceLabel.Topic.ROUTINE ? "" : " checked",
              name.replace('_', ' ')));
    }
    page.append("</style>\n<body style='--n:%s'><header><h1>%s</h1><p>%s</p>"
        .formatted(participants.size(), Text.html(title), Text.html(verdict)));
    page.append("<p>A message is drawn when it arrives. A dashed one was lost.</p><nav>")
        .append(switches)
        .append("</nav>");
    page.append("<div class=row><time>ms</time>");
    participants.forEach(participant -> page.append("<b style='grid-column:span 2'>")
        .append(Text.html(participant.toString()))
        .append("</b>"));
    page.append("</div></header><main>\n");
    rows.forEach(row ->
        page.append(row(row, participants.indexOf(row.from()), participants.indexOf(row.to()))));
    return page.append("</main></html>\n").toString();
  }

  /**
   * Renders one row between the processes with the indexes {@code from} and {@code to}. Each
   * process has two grid columns with its lifeline between them, so the lifeline of process i is
   * grid line 3 + 2i.
   */
  private static String row(Trace.Row row, int from, int to) {
    int margin = from == to ? 1 : 0;
    String shape = from == to ? "event" : from < to ? "right" : "left";
    return String.format(
        Locale.ROOT,
        "<div class='row %s'><time>%.2f</time><span class='%s' style='grid-column:%s/%s'>%s</span></div>\n",
        name(row.label().topic()),
        row.micros() / 1000.0,
        row.lost() ? shape + " lost" : shape,
        3 + 2 * Math.min(from, to) - margin,
        3 + 2 * Math.max(from, to) + margin,
        Text.html(row.label().text()));
  }

  private static String name(TraceLabel.Topic topic) {
    return topic.name().toLowerCase(Locale.ROOT);
  }
}
