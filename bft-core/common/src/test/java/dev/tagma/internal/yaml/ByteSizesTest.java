package dev.tagma.internal.yaml;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.error.ConfigException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ByteSizesTest {
  @ParameterizedTest
  @CsvSource({
    "4096,4096,4K",
    "64k,65536,64K",
    "1G,1073741824,1G",
    "' 1.5 GiB',1610612736,1536M",
    "2tb,2199023255552,2T",
    "513B,513,513",
    "1P,1125899906842624,1P"
  })
  void aSizeIsReadAsPeopleWriteIt(String typed, long bytes, String shown) {
    assertThat(ByteSizes.parse(typed, 1, 1L << 50)).isEqualTo(bytes);
    assertThat(ByteSizes.format(bytes)).isEqualTo(shown);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "G", "-1", "0", "0.3K", "2P", "999999999999999999P", "1X", "1e3"})
  void aMalformedOrOutOfRangeSizeIsRefused(String typed) {
    assertThatThrownBy(() -> ByteSizes.parse(typed, 1, 1L << 50))
        .isInstanceOf(ConfigException.class)
        .hasMessageEndingWith("from 1 to 1P");
  }
}
