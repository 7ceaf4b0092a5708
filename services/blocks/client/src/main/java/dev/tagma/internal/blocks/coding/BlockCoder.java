package dev.tagma.internal.blocks.coding;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.erasure.Fingerprinter;
import dev.tagma.internal.erasure.ReedSolomon;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The encoder and decoder of blocks: it splits a block into fragments, checks fragments against a
 * checksum, and restores a block from any m fragments. Not thread-safe.
 *
 * <p>A block's <i>data fragments</i> are its first m fragments, which are the block's own bytes.
 * The code is Reed-Solomon, where the Loft paper's prototype uses Rabin's information dispersal
 * (section 4).
 */
public final class BlockCoder {
  private final CodeParameters codeParams;
  private final ReedSolomon code;
  private final Fingerprinter fingerprinter = new Fingerprinter();
  private final byte[] zeros;

  /**
   * The hashes from which the fingerprinter's current evaluation point was derived. Setting a point
   * rebuilds a 64 KiB table, so it is skipped while the hashes stay the same.
   */
  private List<Digest> currentPointHashes = List.of();

  public BlockCoder(CodeParameters codeParams) {
    this.codeParams = codeParams;
    code = new ReedSolomon(codeParams.m());
    zeros = new byte[codeParams.blockBytes()];
  }

  /**
   * Encodes a block for writing (Loft paper, section 3.3.2). Returns empty for a block of zeros,
   * which is stored without fragments.
   */
  public Optional<EncodedBlock> encode(byte[] block) {
    if (Arrays.equals(block, zeros)) {
      return Optional.empty();
    }
    List<byte[]> data = split(block);
    List<byte[]> fragments = encodePartially(data);
    List<Digest> hashes = fragments.stream().map(Digest::of).toList();
    FingerprintedCrossChecksum checksum = checksum(hashes, data);
    Set<Integer> all = Set.copyOf(codeParams.everyServer().subList(0, codeParams.quorum()));
    return Optional.of(new EncodedBlock(codeParams, code, checksum, fragments, hashes, all));
  }

  /**
   * Returns a checksum made of the given hashes and the fingerprints of the given data fragments.
   */
  public FingerprintedCrossChecksum checksum(List<Digest> hashes, List<byte[]> data) {
    return new FingerprintedCrossChecksum(
        hashes, fingerprints(hashes, data).stream().map(Bytes::of).toList());
  }

  /**
   * Encodes a whole block and verifies it against a checksum. Returns empty unless at least m of
   * its first m+f fragments are consistent with the checksum, which proves that it is the
   * checksum's block (Loft paper, section 3.3.2, {@code s_rpc_prepare_block}).
   */
  public Optional<EncodedBlock> encodeAndVerify(
      FingerprintedCrossChecksum checksum, List<byte[]> data) {
    List<byte[]> fragments = encodePartially(data);
    List<Digest> hashes = fragments.stream().map(Digest::of).toList();
    List<byte[]> fingerprints = fingerprints(checksum.hashes(), data);
    Set<Integer> consistent = IntStream.range(0, codeParams.quorum())
        .filter(i -> hashes.get(i).equals(checksum.hashes().get(i))
            && Arrays.equals(code.encode(fingerprints, i), expectedFingerprint(checksum, i)))
        .boxed()
        .collect(Collectors.toSet());
    return consistent.size() < codeParams.m()
        ? Optional.empty()
        : Optional.of(new EncodedBlock(codeParams, code, checksum, fragments, hashes, consistent));
  }

  /**
   * Returns whether a server's fragment is consistent with a checksum (Loft paper, section 3.1.1).
   * It is always false for the last f servers, for which a checksum lists no hash.
   */
  public boolean isConsistent(FingerprintedCrossChecksum checksum, int server, byte[] fragment) {
    return server < codeParams.quorum()
        && Digest.of(fragment).equals(checksum.hashes().get(server))
        && Arrays.equals(
            fingerprinterFor(checksum.hashes()).fingerprint(fragment),
            expectedFingerprint(checksum, server));
  }

  /** Returns the m data fragments, given any m fragments by their servers' indices. */
  public List<byte[]> decode(Map<Integer, byte[]> fragments) {
    return code.decode(fragments);
  }

  /** Splits a block into its m data fragments, padding it with zeros. */
  public List<byte[]> split(byte[] block) {
    return ReedSolomon.split(block, codeParams.m(), codeParams.fragmentBytes());
  }

  /** Joins the m data fragments into a block, which undoes {@link #split}. */
  public byte[] join(List<byte[]> data) {
    return ReedSolomon.join(data, codeParams.blockBytes());
  }

  /**
   * Returns the first m+f of a block's m+2f fragments. The last f are needed only when their
   * servers stand in for others that are down, late or faulty. This is the <i>partial encoding</i>
   * of the Loft paper, section 3.1.1.
   */
  public List<byte[]> encodePartially(List<byte[]> data) {
    return IntStream.range(0, codeParams.quorum())
        .mapToObj(i -> code.encode(data, i))
        .toList();
  }

  private List<byte[]> fingerprints(List<Digest> hashes, List<byte[]> data) {
    return data.stream().map(fingerprinterFor(hashes)::fingerprint).toList();
  }

  private byte[] expectedFingerprint(FingerprintedCrossChecksum checksum, int server) {
    return code.encode(checksum.fingerprints().stream().map(Bytes::toByteArray).toList(), server);
  }

  private Fingerprinter fingerprinterFor(List<Digest> hashes) {
    if (!hashes.equals(currentPointHashes)) {
      currentPointHashes = hashes;
      fingerprinter.setPoint(FingerprintedCrossChecksum.evaluationPoint(hashes));
    }
    return fingerprinter;
  }
}
