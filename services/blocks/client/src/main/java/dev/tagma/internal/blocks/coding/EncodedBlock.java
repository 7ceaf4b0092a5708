package dev.tagma.internal.blocks.coding;

import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.erasure.ReedSolomon;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * A block's fragments, together with a checksum with which at least m of them are consistent. Not
 * thread-safe.
 */
public final class EncodedBlock {
  private final CodeParameters codeParams;
  private final ReedSolomon code;
  private final FingerprintedCrossChecksum checksum;
  private final Digest digest;
  private final List<byte[]> fragments;
  private final List<Digest> hashes;
  /**
   * The servers whose fragments are consistent with the checksum. These are the first m+f, unless a
   * Byzantine writer made the checksum.
   */
  private final Set<Integer> consistentServers;

  /**
   * Takes the first m+f fragments and their actual hashes, which may differ from those in the
   * checksum. The last f fragments are computed when they are first needed.
   */
  EncodedBlock(
      CodeParameters codeParams,
      ReedSolomon code,
      FingerprintedCrossChecksum checksum,
      List<byte[]> fragments,
      List<Digest> hashes,
      Set<Integer> consistentServers) {
    this.codeParams = codeParams;
    this.code = code;
    this.checksum = checksum;
    this.fragments = new ArrayList<>(fragments);
    this.hashes = new ArrayList<>(hashes);
    this.consistentServers = consistentServers;
    digest = checksum.digest();
  }

  /** Returns the digest of the checksum, which identifies these bytes in a write timestamp. */
  public Digest digest() {
    return digest;
  }

  /** Returns the m data fragments. */
  public List<byte[]> data() {
    return List.copyOf(fragments.subList(0, codeParams.m()));
  }

  /**
   * Returns what to send to a server: its fragment if the server can verify that against the
   * checksum, and otherwise the whole block.
   */
  public PreparePayload payloadFor(int server) {
    return consistentServers.contains(server)
        ? new PreparePayload.Fragment(checksum, fragments.get(server))
        : new PreparePayload.WholeBlock(checksum, data());
  }

  /**
   * Returns what a correct server stores for this block, whether it was sent its fragment or the
   * whole block.
   */
  public StoredFragment storedFragmentOf(int server) {
    if (consistentServers.contains(server)) {
      return new StoredFragment(new FragmentProof(checksum, List.of()), fragments.get(server));
    }
    for (int next = fragments.size(); next < codeParams.servers(); next++) {
      fragments.add(code.encode(data(), next));
      hashes.add(Digest.of(fragments.get(next)));
    }
    return new StoredFragment(
        new FragmentProof(checksum, List.copyOf(hashes)), fragments.get(server));
  }
}
