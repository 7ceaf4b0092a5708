package dev.tagma.internal.blocks.client;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.codec.Digest;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.TreeMap;

/**
 * The replies that one read has received, and the candidate timestamps that they report.
 *
 * <p>Each server keeps at most two candidates alive: the one in its first reply, and one that it
 * has reported since. So a Byzantine server cannot swamp the reader with candidates. The Loft
 * paper's prototype has a similar limit (section 4).
 */
final class ReadReplies {
  private final BlockClientCore core;
  private final Map<Integer, BlockReply.ReadResult> firstReplies = new TreeMap<>();
  private final Map<Integer, BlockReply.ReadResult> latestReplies = new TreeMap<>();

  /**
   * For each server, the timestamp of the candidate that it keeps alive in addition to the one in
   * its first reply.
   */
  private final Map<Integer, WriteTimestamp> nominated = new HashMap<>();

  private final NavigableMap<WriteTimestamp, ReadCandidate> candidates = new TreeMap<>();

  ReadReplies(BlockClientCore core) {
    this.core = core;
  }

  void add(int server, BlockReply.ReadResult reply) {
    firstReplies.putIfAbsent(server, reply);
    latestReplies.put(server, reply);
    ReadCandidate old =
        candidates.get(nominated.getOrDefault(server, reply.latest().timestamp()));
    // A server's second candidate is not replaced once it is decoded. Otherwise a steady flow of
    // writes could remove each candidate before its write-back had completed.
    if (old == null || !old.isDecoded() || old.timestamp.equals(firstTimestamp(server))) {
      nominate(server, reply);
    } else {
      Optional.ofNullable(candidates.get(reply.latest().timestamp()))
          .ifPresent(known -> known.addReport(server, reply));
    }
    reply.fragment().ifPresent(fragment -> {
      Digest digest = fragment.digest();
      candidates.values().stream()
          .filter(candidate -> candidate.timestamp.digest().equals(digest))
          .forEach(candidate -> candidate.collector.add(server, fragment));
    });
  }

  /**
   * Makes each server's latest report its second candidate, even if that drops a decoded candidate
   * whose write-back is under way.
   */
  void nominateLatest() {
    latestReplies.forEach(this::nominate);
  }

  /** Returns each server's first reply. */
  Map<Integer, BlockReply.ReadResult> firstReplies() {
    return firstReplies;
  }

  /**
   * Returns the candidates that the read may return, the latest first. A candidate qualifies if the
   * first replies of a quorum of serving servers report nothing later. Any write that completed
   * before the read began is known to a correct server of that quorum, so it is not later than the
   * candidate (Loft paper, section 3.3.3, and lemma 8 in section 3.4.2).
   */
  List<ReadCandidate> recentEnough() {
    return candidates.descendingMap().values().stream()
        .filter(candidate -> core.codeParams.quorum()
            <= firstReplies.values().stream()
                .filter(reply ->
                    !reply.rebuilding() && !reply.latest().timestamp().isAfter(candidate.timestamp))
                .count())
        .toList();
  }

  private WriteTimestamp firstTimestamp(int server) {
    return requireNonNull(firstReplies.get(server)).latest().timestamp();
  }

  /**
   * Makes a reply's timestamp the server's second candidate, and drops the candidates that no
   * server keeps alive.
   */
  private void nominate(int server, BlockReply.ReadResult reply) {
    WriteTimestamp timestamp = reply.latest().timestamp();
    nominated.put(server, timestamp);
    candidates
        .computeIfAbsent(timestamp, unused -> new ReadCandidate(timestamp, core))
        .addReport(server, reply);
    candidates
        .keySet()
        .removeIf(each -> !nominated.containsValue(each)
            && firstReplies.values().stream()
                .noneMatch(report -> report.latest().timestamp().equals(each)));
  }
}
