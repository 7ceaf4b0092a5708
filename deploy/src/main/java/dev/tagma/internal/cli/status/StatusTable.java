package dev.tagma.internal.cli.status;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.tagma.internal.cli.output.JsonOutput;
import dev.tagma.internal.cli.output.ProgressBar;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/** Formats a {@link ClusterStatus} as a table followed by warnings, or as JSON. */
public final class StatusTable {
  private static final int HASH_DIGITS = 12;

  private final ClusterStatus clusterStatus;
  private final ClusterConfig cluster;
  private final List<ReplicaPoller.Report<ToClient.Status>> reports;

  public StatusTable(ClusterStatus clusterStatus) {
    this.clusterStatus = clusterStatus;
    cluster = clusterStatus.cluster();
    reports = clusterStatus.reports();
  }

  public String text() {
    int width = cluster.members().stream()
        .mapToInt(member -> member.address().toString().length())
        .max()
        .orElseThrow();
    String fixedColumns = "%-7s  %-" + width + "s  %-9s  ";
    String statusColumns = "%-7s  %4s  %9s  %-12s  %10s  %s\n";
    StringBuilder text = new StringBuilder("%s, f=%s, epoch %s, execution version %s\n"
        .formatted(
            EnumNames.of(cluster.protocol()),
            cluster.f(),
            cluster.epoch(),
            cluster.rules().version()));
    text.append(String.format(
        fixedColumns + statusColumns,
        "replica",
        "address",
        "usig",
        "role",
        "view",
        "executed",
        "history",
        "checkpoint",
        "state root"));
    for (ReplicaPoller.Report<ToClient.Status> report : reports) {
      text.append(String.format(
          fixedColumns,
          report.replica().index(),
          cluster.member(report.replica()).address(),
          EnumNames.of(clusterStatus.backend(report.replica()))));
      text.append(report
          .answer()
          .map(status -> String.format(
              statusColumns,
              clusterStatus.isPrimary(report.replica(), status)
                  ? "primary"
                  : cluster.isWitness(report.replica()) ? "witness" : "backup",
              status.executed().view(),
              status.executed().slot(),
              status.executed().history().toString().substring(0, HASH_DIGITS),
              status.stored().slot(),
              status.stored().root().toString().substring(0, HASH_DIGITS)))
          .orElse("down: " + report.failureReason() + "\n"));
    }
    for (ReplicaPoller.Report<ToClient.Status> report : reports) {
      report
          .answer()
          .ifPresent(status ->
              warnings(status).forEach(warning -> text.append(report.replica() + warning + "\n")));
    }
    counterWarnings().forEach(text::append);
    if (cluster.rules().isUpgradeDue()) {
      text.append("'tagma admin upgrade' is due: it raises the execution version to "
          + ExecutionRules.LATEST_VERSION + "\n");
    }
    return text.toString();
  }

  /**
   * Returns warnings about the trusted counters that would not withstand an intruder. There is one
   * line for each reason, which lists the replicas concerned.
   */
  private List<String> counterWarnings() {
    Map<String, List<String>> exposed = new LinkedHashMap<>();
    for (ReplicaPoller.Report<ToClient.Status> report : reports) {
      if (clusterStatus.counterProtects(report).equals(Optional.of(false))) {
        exposed
            .computeIfAbsent(whyUnprotected(report), unused -> new ArrayList<>())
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
                    : "an intruder could keep its replica id through a recovery",
                each.getKey()))
        .toList();
  }

  /**
   * Returns why a replica's counter gives no protection, as the end of a sentence that begins
   * "since the counter".
   */
  private String whyUnprotected(ReplicaPoller.Report<ToClient.Status> report) {
    UsigBackend backend = clusterStatus.backend(report.replica());
    if (backend != UsigBackend.NONSECURE
        && report.answer().map(status -> status.usig().protects()).orElse(true)) {
      return "shares its key with an unprotected counter";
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

  /** Returns the warnings about one replica. Each is printed directly after the replica's name. */
  private List<String> warnings(ToClient.Status status) {
    List<String> warnings = new ArrayList<>();
    status.alarm().ifPresent(alarm -> warnings.add(" raises an ALARM: " + Text.printable(alarm)));
    status
        .stuckOperation()
        .ifPresent(operation -> warnings.add(" " + ToClient.Status.stuckWarning(operation)));
    clusterStatus
        .divergedSlot(status)
        .ifPresent(slot -> warnings.add("'s state differs from the others' at slot " + slot
            + "; is the service deterministic?"));
    status.clock().gapWarning().ifPresent(gap -> warnings.add(" " + gap));
    status.clock().jumpWarning().ifPresent(jump -> warnings.add(" " + jump));
    if (status.usig().unreachable()) {
      warnings.add(" cannot " + (cluster.protocol().needsUsig() ? "vote" : "be recovered")
          + ": it is waiting for its trusted counter");
    }
    if (status.fetching()) {
      warnings.add(" is fetching the state " + ProgressBar.draw(status.fetchedPercent()));
    }
    if (!status.active()) {
      warnings.add(" is changing to view " + status.executed().view());
    }
    return warnings;
  }

  String json() {
    return JsonOutput.object(out -> {
      out.writeNumberField("epoch", cluster.epoch());
      out.writeStringField("protocol", EnumNames.of(cluster.protocol()));
      out.writeNumberField("f", cluster.f());
      out.writeNumberField("executionVersion", cluster.rules().version());
      out.writeBooleanField("upgradeDue", cluster.rules().isUpgradeDue());
      out.writeArrayFieldStart("replicas");
      for (ReplicaPoller.Report<ToClient.Status> report : reports) {
        out.writeStartObject();
        writeReplica(out, report);
        out.writeEndObject();
      }
      out.writeEndArray();
    });
  }

  private void writeReplica(JsonGenerator out, ReplicaPoller.Report<ToClient.Status> report)
      throws IOException {
    Optional<ToClient.Status> status = report.answer();
    out.writeNumberField("id", report.replica().index());
    out.writeStringField("address", cluster.member(report.replica()).address().toString());
    out.writeBooleanField("up", status.isPresent());
    out.writeBooleanField("witness", cluster.isWitness(report.replica()));
    out.writeStringField("usig", EnumNames.of(clusterStatus.backend(report.replica())));
    out.writeObjectField("usigProtects", clusterStatus.counterProtects(report).orElse(null));
    out.writeObjectField(
        "usigAway", report.answer().map(known -> known.usig().unreachable()).orElse(null));
    out.writeObjectField("view", status.map(known -> known.executed().view()).orElse(null));
    out.writeBooleanField(
        "primary", status.isPresent() && clusterStatus.isPrimary(report.replica(), status.get()));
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
      OptionalLong slot = clusterStatus.divergedSlot(status.get());
      out.writeObjectField("differsAt", slot.isPresent() ? slot.getAsLong() : null);
      out.writeNumberField("timeAheadMillis", status.get().clock().aheadMillis());
      out.writeNumberField(
          "clockJumpMillis", status.get().clock().host() - status.get().clock().own());
      out.writeStringField("alarm", status.get().alarm().orElse(null));
      out.writeStringField("unfinished", status.get().stuckOperation().orElse(null));
    } else {
      out.writeStringField("error", report.failureReason());
    }
  }
}
