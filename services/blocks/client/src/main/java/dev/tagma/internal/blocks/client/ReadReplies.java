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
 * The replies that one read has received, and its <i>candidates</i>: the timestamps that servers
 * have reported as their latest commits, one of which the read will return.
 *
 * <p>A server can reply many times, and report a new timestamp each time. Only two of its
 * timestamps are kept as candidates: the one in its first reply, and one that it has reported
 * since, which is its <i>nominated</i> timestamp. So a Byzantine server cannot swamp the reader
 * with candidates. The Loft paper's prototype has a similar limit (section 4).
 */
final class ReadReplies {
  private final BlockClientCore core;
  private final Map<Integer, BlockReply.ReadResult> firstReplies = new TreeMap<>();
  private final Map<Integer, BlockReply.ReadResult> latestReplies = new TreeMap<>();

  /**
   * For each server, the one timestamp from its later replies that is kept as a candidate for the
   * read to return. Until the server reports another, it is the timestamp of its first reply, which
   * is always kept.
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
    // A new report replaces the timestamp that the server has nominated, unless that one came from
    // a later reply and its block has been decoded. Otherwise a steady flow of writes could remove
    // each candidate before its write-back had completed.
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
   * Makes the timestamp that each server reported last a candidate, in place of the one that the
   * server had nominated before. This can drop even a decoded candidate whose write-back is under
   * way, so that a read which is stuck on it can move on.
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
   * first replies of a quorum of servers that are not rebuilding report nothing later. Any write
   * that completed before the read began is known to a correct server of that quorum, so it is not
   * later than the candidate (Loft paper, section 3.3.3, and lemma 8 in section 3.4.2).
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
   * Makes a reply's timestamp a candidate, in place of the one that the server had nominated
   * before. Then drops every candidate that is neither nominated by a server nor in a server's
   * first reply.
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
