package dev.tagma.internal.cli;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** What the replicas say of themselves, as text or as JSON. */
final class StatusTable {
  private static final int HASH_DIGITS = 12;

  private final ClusterStatus all;
  private final Cluster cluster;
  private final List<Canvass.Report<ToClient.Status>> reports;

  StatusTable(ClusterStatus all) {
    this.all = all;
    cluster = all.cluster();
    reports = all.reports();
  }

  String text() {
    int width = cluster.members().stream()
        .mapToInt(member -> member.address().toString().length())
        .max()
        .orElseThrow();
    String start = "%-7s  %-" + width + "s  %-9s  ";
    String rest = "%-7s  %4s  %9s  %-12s  %10s  %s\n";
    StringBuilder text = new StringBuilder("%s, f=%s, epoch %s, execution version %s\n"
        .formatted(
            Spelling.of(cluster.protocol()),
            cluster.f(),
            cluster.epoch(),
            cluster.rules().version()));
    text.append(String.format(
        start + rest,
        "replica",
        "address",
        "usig",
        "role",
        "view",
        "executed",
        "history",
        "checkpoint",
        "state root"));
    for (Canvass.Report<ToClient.Status> report : reports) {
      text.append(String.format(
          start,
          report.replica().index(),
          cluster.member(report.replica()).address(),
          Spelling.of(all.backend(report.replica()))));
      text.append(report
          .answer()
          .map(status -> String.format(
              rest,
              all.isPrimary(report.replica(), status)
                  ? "primary"
                  : cluster.isWitness(report.replica()) ? "witness" : "backup",
              status.executed().view(),
              status.executed().slot(),
              status.executed().history().toString().substring(0, HASH_DIGITS),
              status.stored().slot(),
              status.stored().root().toString().substring(0, HASH_DIGITS)))
          .orElse("down: " + report.trouble() + "\n"));
    }
    for (Canvass.Report<ToClient.Status> report : reports) {
      report
          .answer()
          .ifPresent(
              status -> notes(status).forEach(note -> text.append(report.replica() + note + "\n")));
    }
    exposures().forEach(text::append);
    if (cluster.rules().isUpgradeDue()) {
      text.append("'tagma admin upgrade' is due: it raises the execution version to "
          + ExecutionRules.LATEST_VERSION + "\n");
    }
    return text.toString();
  }

  /** Returns a line for each way in which counters give no protection. */
  private List<String> exposures() {
    Map<String, List<String>> exposed = new LinkedHashMap<>();
    for (Canvass.Report<ToClient.Status> report : reports) {
      if (all.protects(report).equals(Optional.of(false))) {
        exposed
            .computeIfAbsent(exposure(report), unused -> new ArrayList<>())
            .add(Integer.toString(report.replica().index()));
      }
    }
    return exposed.entrySet().stream()
        .map(each -> "%s %s: %s, since the counter %s\n"
            .formatted(
                each.getValue().size() == 1 ? "replica" : "replicas",
                String.join(", ", each.getValue()),
                cluster.protocol().needsUsig()
                    ? "no protection against an intruder"
                    : "an intruder could keep its seat through a recovery",
                each.getKey()))
        .toList();
  }

  private String exposure(Canvass.Report<ToClient.Status> report) {
    UsigBackend backend = all.backend(report.replica());
    if (backend != UsigBackend.NONSECURE
        && report.answer().map(status -> status.usig().protects()).orElse(true)) {
      return "shares its key with one that gives none";
    }
    return switch (backend) {
      case NONSECURE ->
        cluster.protocol().needsUsig()
            ? "is in the replica's JVM. Even a restored folder can lose writes; see 'tagma admin reconfigure --usig daemon'"
            : "is in the replica's JVM";
      case DAEMON -> "or its files are within reach of the replica's user";
      case XEN -> "is not in dom0, with the replica in a guest";
      case TPM12, TPM2 -> "is in an emulated TPM";
    };
  }

  private List<String> notes(ToClient.Status status) {
    List<String> notes = new ArrayList<>();
    status.alarm().ifPresent(alarm -> notes.add(" raises an ALARM: " + Text.printable(alarm)));
    status
        .unfinished()
        .ifPresent(operation -> notes.add(" " + ToClient.Status.cannotFinish(operation)));
    all.difference(status)
        .ifPresent(slot -> notes.add("'s state differs from the others' at slot " + slot
            + "; is the service deterministic?"));
    status.clock().gap().ifPresent(gap -> notes.add(" " + gap));
    status.clock().jump().ifPresent(jump -> notes.add(" " + jump));
    if (status.usig().away()) {
      notes.add(" cannot " + (cluster.protocol().needsUsig() ? "vote" : "be recovered")
          + ": it is waiting for its trusted counter");
    }
    if (status.fetching()) {
      notes.add(" is fetching the state " + ProgressBar.draw(status.fetchedPercent()));
    }
    if (!status.active()) {
      notes.add(" is changing to view " + status.executed().view());
    }
    return notes;
  }

  String json() {
    return Json.object(out -> {
      out.writeNumberField("epoch", cluster.epoch());
      out.writeStringField("protocol", Spelling.of(cluster.protocol()));
      out.writeNumberField("f", cluster.f());
      out.writeNumberField("executionVersion", cluster.rules().version());
      out.writeBooleanField("upgradeDue", cluster.rules().isUpgradeDue());
      out.writeArrayFieldStart("replicas");
      for (Canvass.Report<ToClient.Status> report : reports) {
        out.writeStartObject();
        writeReplica(out, report);
        out.writeEndObject();
      }
      out.writeEndArray();
    });
  }

  private void writeReplica(JsonGenerator out, Canvass.Report<ToClient.Status> report)
      throws IOException {
    Optional<ToClient.Status> status = report.answer();
    out.writeNumberField("id", report.replica().index());
    out.writeStringField("address", cluster.member(report.replica()).address().toString());
    out.writeBooleanField("up", status.isPresent());
    out.writeBooleanField("witness", cluster.isWitness(report.replica()));
    out.writeStringField("usig", Spelling.of(all.backend(report.replica())));
    out.writeObjectField("usigProtects", all.protects(report).orElse(null));
    out.writeObjectField(
        "usigAway", report.answer().map(said -> said.usig().away()).orElse(null));
    out.writeObjectField("view", status.map(known -> known.executed().view()).orElse(null));
    out.writeBooleanField(
        "primary", status.isPresent() && all.isPrimary(report.replica(), status.get()));
    out.writeObjectField(
        "executed", status.map(known -> known.executed().slot()).orElse(null));
    out.writeStringField(
        "history", status.map(known -> known.executed().history().toString()).orElse(null));
    out.writeObjectField(
        "checkpoint", status.map(known -> known.stored().slot()).orElse(null));
    out.writeStringField(
        "stateRoot", status.map(known -> known.stored().root().toString()).orElse(null));
    if (status.isPresent()) {
      out.writeBooleanField("changingView", !status.get().active());
      out.writeBooleanField("fetching", status.get().fetching());
      out.writeNumberField("fetchedPercent", status.get().fetchedPercent());
      out.writeNumberField("rollbacks", status.get().rollbacks());
      OptionalLong slot = all.difference(status.get());
      out.writeObjectField("differsAt", slot.isPresent() ? slot.getAsLong() : null);
      out.writeNumberField("timeAheadMillis", status.get().clock().aheadMillis());
      out.writeNumberField(
          "clockJumpMillis", status.get().clock().host() - status.get().clock().own());
      out.writeStringField("alarm", status.get().alarm().orElse(null));
      out.writeStringField("unfinished", status.get().unfinished().orElse(null));
    } else {
      out.writeStringField("error", report.trouble());
    }
  }
}
