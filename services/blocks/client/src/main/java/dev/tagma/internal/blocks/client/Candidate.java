package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.Commitment;
import dev.tagma.internal.blocks.Content;
import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Shape;
import dev.tagma.internal.blocks.Stamp;
import dev.tagma.internal.blocks.Tag;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/** A stamp that a server has reported as its latest commit, and what a reader knows of it. */
final class Candidate {
  final Stamp stamp;
  final Assembly assembly;

  /** The servers that reported it, and are not being rebuilt. */
  final Set<Integer> witnesses = new HashSet<>();

  /** The servers that were asked for their pieces since it last gained a reporter. */
  final Set<Integer> asked = new HashSet<>();

  private final Map<Integer, Commitment> reports = new TreeMap<>();

  Candidate(Stamp stamp, Exchange exchange) {
    this.stamp = stamp;
    assembly = new Assembly(exchange);
  }

  void add(int server, Reply.Found found) {
    // If a liar was first to report it, the pieces may not have been there yet.
    if (reports.putIfAbsent(server, found.latest()) == null) {
      asked.clear();
    }
    if (!found.rebuilding()) {
      witnesses.add(server);
    }
  }

  boolean isDecoded() {
    return stamp.isZeros() || assembly.isComplete();
  }

  /** Returns what its reporters say is a server's nonce. */
  List<Tag> noncesOf(int server) {
    return reports.values().stream()
        .flatMap(report -> Stream.ofNullable(report.nonces().get(server)))
        .distinct()
        .toList();
  }

  Optional<Content> content() {
    return stamp.isZeros() ? Optional.empty() : Optional.of(assembly.content());
  }

  byte[] block(Shape shape) {
    return stamp.isZeros() ? new byte[shape.blockBytes()] : assembly.block();
  }
}
