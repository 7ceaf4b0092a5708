package dev.tagma.internal.jmh;

import dev.tagma.Bytes;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.protocol.Batch;
import java.util.Collections;
import java.util.List;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;

/**
 * A benchmark of the steps that an envelope of 256 commands goes through between a client and
 * execution: encoding and signing, decoding and hashing, the signature check, and unpacking.
 */
public class CodecBenchmark extends ClusterFolderBenchmark {
  @Param({"0", "1024"})
  public int commandBytes;

  private List<Bytes> commands;
  private Envelope envelope;
  private byte[] encoded;

  @Override
  List<AutoCloseable> open() {
    commands = Collections.nCopies(256, Bytes.of(new byte[commandBytes]));
    envelope = encodeAndSign();
    encoded = batch(envelope).encode();
    return List.of();
  }

  @Benchmark
  public Envelope encodeAndSign() {
    return envelope(commands.stream());
  }

  @Benchmark
  public Batch decodeAndHash() {
    return Decoder.decode(encoded, Batch::read);
  }

  @Benchmark
  public void checkSignature() {
    envelope.authenticate(keyring);
  }

  @Benchmark
  public List<Operation> unpack() {
    return envelope.operations();
  }
}
