package dev.tagma.internal.blocks;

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

/** Cuts blocks into fragments, checks those, and puts them together again. Not thread-safe. */
public final class Coder {
  private final Shape shape;
  private final ReedSolomon code;
  private final Fingerprinter fingerprinter = new Fingerprinter();
  private final byte[] zeros;

  /** The hashes that gave the fingerprinter its point. */
  private List<Digest> aimedAt = List.of();

  public Coder(Shape shape) {
    this.shape = shape;
    code = new ReedSolomon(shape.m());
    zeros = new byte[shape.blockBytes()];
  }

  /** Returns a block's content, or nothing if it is all zeros. */
  public Optional<Content> encode(byte[] block) {
    if (Arrays.equals(block, zeros)) {
      return Optional.empty();
    }
    List<byte[]> data = cut(block);
    List<byte[]> fragments = fragments(data);
    List<Digest> hashes = fragments.stream().map(Digest::of).toList();
    Checksum checksum = checksum(hashes, data);
    Set<Integer> all = Set.copyOf(shape.everyServer().subList(0, shape.quorum()));
    return Optional.of(new Content(shape, code, checksum, fragments, hashes, all));
  }

  /** Returns the checksum with these hashes, and the fingerprints of this data. */
  public Checksum checksum(List<Digest> hashes, List<byte[]> data) {
    return new Checksum(hashes, prints(hashes, data).stream().map(Bytes::of).toList());
  }

  /** Returns the content of a block, if it is the one that a checksum stands for. */
  public Optional<Content> adopt(Checksum checksum, List<byte[]> data) {
    List<byte[]> fragments = fragments(data);
    List<Digest> hashes = fragments.stream().map(Digest::of).toList();
    List<byte[]> prints = prints(checksum.hashes(), data);
    Set<Integer> fitting = IntStream.range(0, shape.quorum())
        .filter(i -> hashes.get(i).equals(checksum.hashes().get(i))
            && Arrays.equals(code.encode(prints, i), expectedPrint(checksum, i)))
        .boxed()
        .collect(Collectors.toSet());
    return fitting.size() < shape.m()
        ? Optional.empty()
        : Optional.of(new Content(shape, code, checksum, fragments, hashes, fitting));
  }

  public boolean fits(Checksum checksum, int server, byte[] fragment) {
    return server < shape.quorum()
        && Digest.of(fragment).equals(checksum.hashes().get(server))
        && Arrays.equals(aim(checksum.hashes()).of(fragment), expectedPrint(checksum, server));
  }

  /** Returns the first m fragments, from any m by their servers. */
  public List<byte[]> decode(Map<Integer, byte[]> fragments) {
    return code.decode(fragments);
  }

  /** Returns a block's first m fragments. */
  public List<byte[]> cut(byte[] block) {
    return ReedSolomon.cut(block, shape.m(), shape.fragmentBytes());
  }

  /** Undoes {@link #cut}. */
  public byte[] join(List<byte[]> data) {
    return ReedSolomon.join(data, shape.blockBytes());
  }

  /** Partial encoding: the last f fragments are made only if one of these servers fails. */
  public List<byte[]> fragments(List<byte[]> data) {
    return IntStream.range(0, shape.quorum())
        .mapToObj(i -> code.encode(data, i))
        .toList();
  }

  private List<byte[]> prints(List<Digest> hashes, List<byte[]> data) {
    return data.stream().map(aim(hashes)::of).toList();
  }

  private byte[] expectedPrint(Checksum checksum, int server) {
    return code.encode(checksum.prints().stream().map(Bytes::toByteArray).toList(), server);
  }

  private Fingerprinter aim(List<Digest> hashes) {
    if (!hashes.equals(aimedAt)) {
      aimedAt = hashes;
      fingerprinter.at(Checksum.point(hashes));
    }
    return fingerprinter;
  }
}
