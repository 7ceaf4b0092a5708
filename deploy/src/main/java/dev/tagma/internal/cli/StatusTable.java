package dev.tagma.internal.cli;

import com.fasterxml.jackson.core.JsonGenerator;
import dev.tagma.internal.client.StatusProbe;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/** What the replicas say of themselves, as text or as JSON. */
record StatusTable(Cluster cluster, List<StatusProbe.Report> reports) {
  private static final Duration PATIENCE = Duration.ofSeconds(3);
  private static final int HASH_DIGITS = 12;

  static StatusTable of(StatusProbe probe) throws InterruptedException {
    return new StatusTable(probe.cluster(), probe.ask(PATIENCE));
  }

  String text() {
    int width = cluster.members().stream()
        .mapToInt(member -> member.address().toString().length())
        .max()
        .orElseThrow();
    String start = "%-7s  %-" + width + "s  ";
    String rest = "%-7s  %4s  %9s  %-12s  %10s  %s\n";
    StringBuilder text = new StringBuilder("%s, f=%s, epoch %s\n"
        .formatted(Spelling.of(cluster.protocol()), cluster.f(), cluster.epoch()));
    text.append(String.format(
        start + rest,
        "replica",
        "address",
        "role",
        "view",
        "executed",
        "history",
        "checkpoint",
        "state root"));
    for (StatusProbe.Report report : reports) {
      text.append(String.format(
          start, report.replica().index(), cluster.member(report.replica()).address()));
      text.append(report
          .status()
          .map(status -> String.format(
              rest,
              isPrimary(report.replica(), status) ? "primary" : "backup",
              status.executed().view(),
              status.executed().slot(),
              status.executed().history().toString().substring(0, HASH_DIGITS),
              status.checkpoint(),
              status.stateRoot().toString().substring(0, HASH_DIGITS)))
          .orElse("down: " + report.trouble() + "\n"));
    }
    return text.toString();
  }

  String json() {
    return Json.object(out -> {
      out.writeNumberField("epoch", cluster.epoch());
      out.writeStringField("protocol", Spelling.of(cluster.protocol()));
      out.writeArrayFieldStart("replicas");
      for (StatusProbe.Report report : reports) {
        out.writeStartObject();
        writeReplica(out, report);
        out.writeEndObject();
      }
      out.writeEndArray();
    });
  }

  private void writeReplica(JsonGenerator out, StatusProbe.Report report) throws IOException {
    Optional<ToClient.Status> status = report.status();
    out.writeNumberField("id", report.replica().index());
    out.writeBooleanField("up", status.isPresent());
    out.writeObjectField("view", status.map(known -> known.executed().view()).orElse(null));
    out.writeBooleanField(
        "primary", status.isPresent() && isPrimary(report.replica(), status.get()));
    out.writeObjectField(
        "executed", status.map(known -> known.executed().slot()).orElse(null));
    out.writeStringField(
        "history", status.map(known -> known.executed().history().toString()).orElse(null));
    out.writeObjectField("checkpoint", status.map(ToClient.Status::checkpoint).orElse(null));
    out.writeStringField(
        "stateRoot", status.map(known -> known.stateRoot().toString()).orElse(null));
    if (status.isEmpty()) {
      out.writeStringField("error", report.trouble());
    }
  }

  private boolean isPrimary(ReplicaId replica, ToClient.Status status) {
    return cluster.primary(status.executed().view()).equals(replica);
  }
}
