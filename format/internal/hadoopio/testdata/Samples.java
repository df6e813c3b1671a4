// Writes the SequenceFiles and RCFiles in this folder with Hadoop's and Hive's own classes.
// To write them again, run samples.sh. The tests compute the same cells as cell() does.

import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.*;
import org.apache.hadoop.hive.ql.io.*;
import org.apache.hadoop.hive.serde2.columnar.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.SequenceFile.CompressionType;
import org.apache.hadoop.io.compress.*;

public class Samples {
    static final int ROWS = 120, COLUMNS = 4;
    static final Configuration conf = new Configuration();
    static FileSystem fs;

    static String cell(int row, int column) {
        switch (column) {
            case 0: return "" + row;
            case 1: return row % 3 == 0 ? "" : row % 5 == 0 ? "\\N" : "数据 \"" + row + "\"\n";
            case 2: return row == 7 ? "long ".repeat(300) : "same";
            default: return "";
        }
    }

    static CompressionCodec codec(String name) {
        return name.isEmpty() ? null : new CompressionCodecFactory(conf).getCodecByName(name);
    }

    static void sequence(String name, CompressionType type, String codec, Class<?> valueClass, int rows) throws Exception {
        try (var out = fs.create(new Path(name + ".seq"));
             var writer = SequenceFile.createWriter(conf, SequenceFile.Writer.stream(out),
                 SequenceFile.Writer.keyClass(LongWritable.class), SequenceFile.Writer.valueClass(valueClass),
                 SequenceFile.Writer.compression(type, codec(codec)))) {
            for (int row = 0; row < rows; row++) {
                String line = String.join("\u0001", cell(row, 0), cell(row, 1), cell(row, 2), cell(row, 3));
                writer.append(new LongWritable(row),
                    valueClass == Text.class ? new Text(line) : new BytesWritable(line.getBytes(StandardCharsets.UTF_8)));
                if (row % 25 == 24) writer.sync();
            }
        }
    }

    static void columnar(String name, String codec, boolean ownHeader, int rows) throws Exception {
        conf.setBoolean("hive.exec.rcfile.use.explicit.header", ownHeader);
        conf.setInt("hive.io.rcfile.record.interval", 25);
        RCFileOutputFormat.setColumnNumber(conf, COLUMNS);
        var writer = new RCFile.Writer(fs, conf, new Path(name + ".rc"), null, codec(codec));
        for (int row = 0; row < rows; row++) {
            var cells = new BytesRefArrayWritable(COLUMNS);
            for (int column = 0; column < COLUMNS; column++) {
                cells.set(column, new BytesRefWritable(cell(row, column).getBytes(StandardCharsets.UTF_8)));
            }
            writer.append(cells);
            if (row == 49 || row == 99) writer.sync();
        }
        writer.close();
    }

    static void binaryColumnar() throws Exception {
        var table = new java.util.Properties();
        table.put("columns", "id");
        table.put("columns.types", "int");
        var serde = new LazyBinaryColumnarSerDe();
        serde.initialize(conf, table);
        var inspector = org.apache.hadoop.hive.serde2.typeinfo.TypeInfoUtils.getStandardJavaObjectInspectorFromTypeInfo(
            org.apache.hadoop.hive.serde2.typeinfo.TypeInfoUtils.getTypeInfoFromTypeString("struct<id:int>"));
        RCFileOutputFormat.setColumnNumber(conf, 1);
        var writer = new RCFile.Writer(fs, conf, new Path("binary-serde.rc"));
        writer.append(serde.serialize(java.util.List.of(1000), inspector));
        writer.close();
    }

    public static void main(String[] args) throws Exception {
        fs = FileSystem.getLocal(conf).getRaw();
        // Small, so that Snappy and LZ4 cut their input into several chunks.
        conf.setInt("io.compression.codec.snappy.buffersize", 1024);
        conf.setInt("io.compression.codec.lz4.buffersize", 1024);
        sequence("plain", CompressionType.NONE, "", Text.class, ROWS);
        sequence("bytes", CompressionType.NONE, "", BytesWritable.class, ROWS);
        sequence("no-rows", CompressionType.NONE, "", Text.class, 0);
        sequence("numbers", CompressionType.NONE, "", IntWritable.class, 0);
        sequence("record-default", CompressionType.RECORD, "default", Text.class, ROWS);
        sequence("record-snappy", CompressionType.RECORD, "snappy", Text.class, ROWS);
        for (String codec : new String[] {"default", "gzip", "bzip2", "snappy", "lz4"}) {
            sequence("block-" + codec, CompressionType.BLOCK, codec, Text.class, ROWS);
            columnar(codec, codec, true, ROWS);
        }
        columnar("plain", "", true, ROWS);
        columnar("old-header", "default", false, ROWS);
        columnar("no-rows", "", true, 0);
        binaryColumnar();
    }
}
