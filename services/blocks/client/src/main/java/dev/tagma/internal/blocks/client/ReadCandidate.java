package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.CommittedWrite;
import dev.tagma.internal.blocks.Mac128;
import dev.tagma.internal.blocks.WriteTimestamp;
import dev.tagma.internal.blocks.coding.CodeParameters;
import dev.tagma.internal.blocks.coding.EncodedBlock;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * A write timestamp that a read might return, because some server has reported it as its latest
 * commit, together with what the reader has learnt about it.
 */
final class ReadCandidate {
  final WriteTimestamp timestamp;
  final FragmentCollector collector;

  /**
   * The servers that have reported this timestamp and are not rebuilding. If they are a quorum, the
   * read needs no write-back.
   */
  final Set<Integer> servingReporters = new HashSet<>();

  /**
   * The servers that have been asked for their fragments since the last time that a further server
   * reported this timestamp.
   */
  final Set<Integer> askedForFragment = new HashSet<>();

  private final Map<Integer, CommittedWrite> reports = new TreeMap<>();

  ReadCandidate(WriteTimestamp timestamp, BlockClientCore core) {
    this.timestamp = timestamp;
    collector = new FragmentCollector(core);
  }

  void addReport(int server, BlockReply.ReadResult reply) {
    // A new report is a reason to ask for fragments again. If a Byzantine server reported the
    // timestamp first, the other servers may not have had their fragments when they were asked.
    if (reports.putIfAbsent(server, reply.latest()) == null) {
      askedForFragment.clear();
    }
    if (!reply.rebuilding()) {
      servingReporters.add(server);
    }
  }

  boolean isDecoded() {
    return timestamp.isZeros() || collector.isComplete();
  }

  /**
   * Returns the distinct values that the servers which reported this timestamp give as the nonce of
   * {@code server}.
   */
  List<Mac128> noncesOf(int server) {
    return reports.values().stream()
        .flatMap(report -> Stream.ofNullable(report.nonces().get(server)))
        .distinct()
        .toList();
  }

  /** Returns the encoding of the decoded block, or empty if the block is all zeros. */
  Optional<EncodedBlock> encoded() {
    return timestamp.isZeros() ? Optional.empty() : Optional.of(collector.encoded());
  }

  byte[] block(CodeParameters codeParams) {
    return timestamp.isZeros() ? new byte[codeParams.blockBytes()] : collector.block();
  }
}
