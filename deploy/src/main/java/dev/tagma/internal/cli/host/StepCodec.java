package dev.tagma.internal.cli.host;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.module.SimpleModule;
import dev.tagma.Bytes;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import java.io.IOException;
import java.util.function.Function;

/** Encodes a {@link Step} and its result as one line of JSON, to pass between two processes. */
final class StepCodec {
  private static final ObjectMapper JSON = createMapper();

  private StepCodec() {}

  static byte[] encode(Object value) throws IOException {
    return JSON.writeValueAsBytes(value);
  }

  static <T> T decode(byte[] json, Class<T> type) throws IOException {
    return JSON.readValue(json, type);
  }

  private static ObjectMapper createMapper() {
    SimpleModule module = new SimpleModule();
    addBinary(module, Bytes.class, Bytes::toByteArray, Bytes::of);
    addBinary(
        module,
        PublicKeys.class,
        PublicKeys::encode,
        bytes -> Decoder.decode(bytes, PublicKeys::read));
    addBinary(
        module,
        ReplicaId.class,
        ReplicaId::encode,
        bytes -> Decoder.decode(bytes, ReplicaId::read));
    return new ObjectMapper().registerModule(module);
  }

  private static <T> void addBinary(
      SimpleModule module,
      Class<T> type,
      Function<T, byte[]> encoder,
      Function<byte[], T> decoder) {
    module.addSerializer(type, new JsonSerializer<T>() {
      @Override
      public void serialize(T value, JsonGenerator out, SerializerProvider unused)
          throws IOException {
        out.writeBinary(encoder.apply(value));
      }
    });
    module.addDeserializer(type, new JsonDeserializer<T>() {
      @Override
      public T deserialize(JsonParser in, DeserializationContext unused) throws IOException {
        return decoder.apply(in.getBinaryValue());
      }
    });
  }
}
