<PAMDataset>
  <PAMRasterBand band="1">
    <CategoryNames>
      <Category />
      <Category>1</Category>
      <Category>2</Category>
      <Category>3</Category>
    </CategoryNames>
  </PAMRasterBand>
</PAMDataset>