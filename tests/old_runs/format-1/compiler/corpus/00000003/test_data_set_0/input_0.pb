Bv0J81KO<L
+E)"2`!HdNdD_YPH+BD
/TKG>3;<WB]#+dC